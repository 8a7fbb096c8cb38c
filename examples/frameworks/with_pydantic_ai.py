"""python with_pydantic_ai.py "Is checkout healthy?" """

import sys

from ops import INSTRUCTIONS, MODEL, TOOLS
from pydantic_ai import Agent
from tracing import start_tracing

start_tracing()
Agent.instrument_all()

agent = Agent(f"openai-chat:{MODEL}", name="ops-agent", instructions=INSTRUCTIONS, tools=TOOLS)
for question in sys.argv[1:]:
    print(agent.run_sync(question).output)
