"""python with_langgraph.py "Is checkout healthy?" """

import sys

from langchain.agents import create_agent
from openinference.instrumentation.langchain import LangChainInstrumentor
from ops import INSTRUCTIONS, MODEL, TOOLS
from tracing import start_tracing

start_tracing()
LangChainInstrumentor().instrument()

agent = create_agent(f"openai:{MODEL}", TOOLS, name="ops-agent", system_prompt=INSTRUCTIONS)
for question in sys.argv[1:]:
    print(agent.invoke({"messages": [{"role": "user", "content": question}]})["messages"][-1].content)
