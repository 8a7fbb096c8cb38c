"""python with_mcp.py, and then a question on each line, such as "How is checkout doing?" """

import asyncio
import os
import sys
from pathlib import Path

from fastmcp.client.transports import StdioTransport
from ops import INSTRUCTIONS, MODEL
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from tracing import start_tracing

start_tracing()
Agent.instrument_all()

# The server needs the OTEL_ and OPENAI_ variables too, and gets none by default.
server = StdioTransport(sys.executable, [str(Path(__file__).with_name("mcp_server.py"))], env=dict(os.environ))
# Its imports can take longer than the default of 5 s.
tools = MCPToolset(server, init_timeout=60)
agent = Agent(f"openai-chat:{MODEL}", name="ops-agent", instructions=INSTRUCTIONS, toolsets=[tools])


async def main():
    async with agent:
        while question := (await asyncio.to_thread(sys.stdin.readline)).strip():
            print((await agent.run(question)).output, flush=True)


asyncio.run(main())
