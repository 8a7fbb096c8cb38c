"""The input and output of an agent, chain or tool, where a dialect records whatever the function took and returned."""

import json
from typing import Any

from tracescore.core.calls import Message, Messages, ToolResult
from tracescore.core.conventions.messages import read_messages, role_of, text_message, unwrap_message
from tracescore.core.conventions.parts import plain_result, read_result
from tracescore.core.conventions.payloads import first, json_object, json_value, string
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
    items = list(map(_from_pair, value)) if isinstance(value, list) else [value]
    known = all(isinstance(item, dict) and role_of(unwrap_message(item)) for item in items)
    return read_messages(items, role) if known else None


def function_input(value: Any) -> Any:
    """Of what a function was called with, the part that may hold a request."""
    match value:
        case {"args": [only], "kwargs": dict(named)} if first(named, *_KEYS["user"]) is None:
            value = named | {"messages": only} if named and isinstance(only, list) else None if named else only
        case {"args": list(), "kwargs": dict(named)}:
            value = named
    if isinstance(value, dict) and "messages" in value:
        # In `chat(messages, question)`, the messages are the earlier turns.
        return string(first(value, *_KEYS["user"][1:])) or value
    return value


def found_documents(value: Any) -> list[str]:
    """The texts in what a retriever returned."""
    if isinstance(value, dict):
        value = first(value, "documents", "results") or value
    items = [unwrap_message(i) if isinstance(i, dict) else i for i in (value if isinstance(value, list) else [value])]
    texts = (
        first(item, "page_content", "pageContent", "content", "text") if isinstance(item, dict) else item
        for item in items
    )
    return list(filter(None, map(string, texts)))


def call_arguments(value: Any) -> dict[str, Any] | None:
    """A tool's arguments. Those passed by position have lost their names, so they count as not captured."""
    match value:
        case {"args": [_, *_], "kwargs": dict()}:
            return None
        case {"kwargs": dict(named), **rest} if rest.keys() <= {"args", "sanitize_inputs_outputs"}:
            return json_object(named)
    return json_object(value)


def argument_values(value: Any) -> tuple[Any, ...]:
    """The values of a tool's arguments, where some have lost their names. They still tell parallel calls apart."""
    match value:
        case {"args": [_, *_] as unnamed, "kwargs": dict(named)}:
            return tuple(json_value([*unnamed, *named.values()]) or ())
    return ()


def unwrapped_result(value: Any) -> ToolResult | None:
    """A tool's result out of LangChain's message or LlamaIndex's record. None when it is in neither."""
    match value:
        case {"update": {"messages": [*_, dict(message)]}, "goto": _}:
            value = message  # A LangGraph command, with which a tool also changes the graph's state.
    record = unwrap_message(value) if isinstance(value, dict) else {}
    if "tool_call_id" in record:
        return read_result(record)
    if "raw_output" in record and "is_error" in record:
        return ToolResult(content=plain_result(record["raw_output"]), failed=record["is_error"] is True)
    return None


def _from_pair(item: Any) -> Any:
    """LangChain takes `("user", "Hello")` for a message."""
    match item:
        case [str(role), content]:
            return {"role": role, "content": content}
    return item
