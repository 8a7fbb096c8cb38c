"""python with_openai_agents.py "Is checkout healthy?" """

import sys

from agents import Agent, Runner, function_tool, set_default_openai_api
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from ops import INSTRUCTIONS, MODEL, TOOLS
from tracing import start_tracing

start_tracing()
# Being exclusive, it replaces the SDK's own exporter, which uploads every trace to OpenAI.
OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)

# Every OpenAI-compatible server has this API; few have the Responses API.
set_default_openai_api("chat_completions")
agent = Agent(name="ops-agent", model=MODEL, instructions=INSTRUCTIONS, tools=[function_tool(tool) for tool in TOOLS])
for question in sys.argv[1:]:
    print(Runner.run_sync(agent, question).final_output)
