"""The input and output of an agent, chain or tool, where a dialect records whatever the function took and returned."""

import json
from typing import Any

from tracescore.core.calls import Message, Messages, ToolResult
from tracescore.core.conventions.messages import read_messages, role_of, text_message, unwrap_message
from tracescore.core.conventions.parts import plain_result, read_result
from tracescore.core.conventions.payloads import first, json_object
from tracescore.core.conventions.tool_results import reports_final_answer

_KEYS = {
    "user": ("messages", "input", "inputs", "task", "query", "question", "prompt", "user_msg", "message"),
    "assistant": ("messages", "output", "outputs", "final_output", "answer", "response", "result", "raw"),
}
_MAX_WRAPPERS = 4


def entity_messages(value: Any, role: str) -> Messages:
    """What the `user` asked or the `assistant` answered. None for a shape that is not known: model calls will tell."""
    messages = _unwrapped_messages(value, role)
    answer = json_object(value.get("structured_response")) if isinstance(value, dict) else None
    if messages and answer is not None and any(reports_final_answer(r.content) for r in messages[-1].tool_results):
        return *messages, Message(role="assistant", text=json.dumps(answer, ensure_ascii=False))
    return messages


def _unwrapped_messages(value: Any, role: str) -> Messages:
    for _ in range(_MAX_WRAPPERS):
        if not isinstance(value, dict) or role_of(unwrap_message(value)):
            break
        value = first(value, *_KEYS[role])
    if isinstance(value, str):
        return text_message(value, role)
    items = value if isinstance(value, list) else [value]
    known = all(isinstance(item, dict) and role_of(unwrap_message(item)) for item in items)
    return read_messages(items, role) if known else None


def call_arguments(value: Any) -> dict[str, Any] | None:
    """A tool's arguments. Those passed by position have lost their names, so they count as not captured."""
    match value:
        case {"args": [_, *_], "kwargs": dict()}:
            return None
        case {"kwargs": dict(named), **rest} if rest.keys() <= {"args", "sanitize_inputs_outputs"}:
            return json_object(named)
    return json_object(value)


def unwrapped_result(value: Any) -> ToolResult | None:
    """A tool's result out of LangChain's message or LlamaIndex's record. None when it is in neither."""
    record = unwrap_message(value) if isinstance(value, dict) else {}
    if "tool_call_id" in record:
        return read_result(record)
    if "raw_output" in record and "is_error" in record:
        return ToolResult(content=plain_result(record["raw_output"]), failed=record["is_error"] is True)
    return None
