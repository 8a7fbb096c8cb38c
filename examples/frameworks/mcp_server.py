"""An MCP server in a process of its own, with a tool that calls a model. `with_mcp.py` starts it."""

from fastmcp import FastMCP
from ops import MODEL, get_status
from pydantic_ai import ModelRequest
from pydantic_ai.direct import model_request
from tracing import start_tracing

start_tracing()
server = FastMCP("ops-tools")


@server.tool
async def explain_status(service: str) -> str:
    """Explain in plain words how a service is doing."""
    question = ModelRequest.user_text_prompt(f"Explain: {get_status(service)}")
    return (await model_request(f"openai-chat:{MODEL}", [question], instrument=True)).text


server.run(show_banner=False)
