"""The parts of a reply that stand for a provider's own tools: hosted search, code execution, hosted MCP."""

from dataclasses import replace
from typing import Any

from tracescore.core.calls import ToolRequest, ToolResult
from tracescore.core.conventions.parts import Part, read_request, read_result
from tracescore.core.conventions.payloads import first, json_object, json_value, mapping

_REQUESTS = ("server_tool_call", "server_tool_use", "mcp_tool_use")
_RESULTS = ("server_tool_call_response", "_tool_result")
_RUN_BY_THE_AGENT = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call")
"""OpenAI defines these tools, but the agent runs them."""
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "result", "results", "output", "outputs", "error"}


def read_provider_parts(part: dict[str, Any]) -> list[Part]:
    """For a part that is no text, and no ordinary request or result. OpenAI puts a call and its result in one."""
    kind = part.get("type")
    if not isinstance(kind, str):
        return _gemini_parts(part)
    if kind in _REQUESTS:
        details = mapping(part.get("server_tool_call"))
        request = read_request(details | part)
        arguments = json_object(details) if request.arguments is None and details else request.arguments
        return [replace(request, arguments=arguments, by_provider=True)]
    if kind.endswith(_RESULTS):
        details = mapping(part.get("server_tool_call_response"))
        return [read_result({"content": details or None} | details | part)]
    if kind == "mcp_approval_request":
        request = read_request(part)
        return [replace(request, by_provider=True), ToolResult(call_id=request.call_id, withheld=True)]
    return _openai_parts(kind, part) if kind.endswith("_call") else []


def _openai_parts(kind: str, part: dict[str, Any]) -> list[Part]:
    request = read_request(part)
    if not request.name:
        given = part.get("action") or {key: value for key, value in part.items() if key not in _NOT_ARGUMENTS}
        request = replace(request, name=kind, arguments=json_object(given))
    if kind in _RUN_BY_THE_AGENT:
        return [request]
    result = ToolResult(
        call_id=request.call_id,
        content=json_value(first(part, "output", "outputs", "results", "error")),
        failed=bool(part.get("error")) or part.get("status") == "failed",
    )
    return [replace(request, by_provider=True), result]


def _gemini_parts(part: dict[str, Any]) -> list[Part]:
    if code := first(part, "executable_code", "executableCode"):
        return [ToolRequest(name="code_execution", arguments=json_object(code), by_provider=True)]
    if result := mapping(first(part, "code_execution_result", "codeExecutionResult")):
        return [ToolResult(content=json_value(result.get("output")), failed=result.get("outcome") != "OUTCOME_OK")]
    return []
