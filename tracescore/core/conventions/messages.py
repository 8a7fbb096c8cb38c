"""Lists of messages, in the shapes of the GenAI conventions, the model providers and LangChain."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tracescore.core.calls import Message, Messages, ToolRequest, ToolResult
from tracescore.core.conventions.parts import Part, read_part, read_request, read_result
from tracescore.core.conventions.payloads import first, mapping, objects, string, structured
from tracescore.core.conventions.provider_tools import read_provider_parts

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "aimessagechunk": "assistant",
    "model": "assistant",
    "tool-call": "assistant",
    "developer": "system",
    "function": "tool",
    "tool-response": "tool",
} | {role: role for role in ("system", "user", "assistant", "tool")}
_BESIDE_PARTS = frozenset({"tool_calls", "function_call", "additional_kwargs"})
_WORDLESS = Message(role="user")
"""A picture or speech, or words that were not captured. It still starts a turn."""


def read_messages(value: Any, default_role: str) -> Messages:
    messages = tuple(message for item in objects(value) for message in _read(unwrap_message(item), default_role))
    return messages if any(message is not _WORDLESS for message in messages) else None


def text_message(value: Any, role: str) -> Messages:
    return (Message(role=role, text=text),) if (text := string(value)) else None


def unwrap_message(item: dict[str, Any]) -> dict[str, Any]:
    """A message without the envelope that LangChain serialises it in."""
    match item:
        case {"lc": _, "kwargs": dict(inner)}:
            return inner
        case {"type": str(kind), "data": dict(inner)}:
            return {"type": kind} | inner
    return item


def role_of(message: dict[str, Any]) -> str | None:
    return _ROLES.get((string(first(message, "role", "type")) or "").lower())


def decoded_content(content: Any) -> Any:
    """Content from an attribute, where a list of parts has to be JSON text."""
    if not isinstance(content, str) or not content.startswith('[{"'):
        return content
    parts = structured(content)
    # An answer that happens to be a JSON list is still text.
    return parts if parts is None or any(map(_is_content_block, parts)) else content


def _is_content_block(part: Any) -> bool:
    return isinstance(part, dict) and ("type" in part or len(part) == 1) and bool(_read_block(part))


def _read(item: dict[str, Any], default_role: str) -> Iterator[Message]:
    """One message, or several where something follows the use of a tool: some senders put a whole run in one."""
    # OpenAI's Responses API lists the model's requests, which have no role, among the user's messages.
    role = role_of(item) or ("assistant" if str(item.get("type")).endswith("_call") else default_role)
    group: list[Part] = []
    for part in _parts(item, role):
        if group and _starts_a_message(part, group[-1]):
            yield _message(role, group)
            group = []
        group.append(part)
    if group:
        yield _message(role, group)
    elif role_of(item) == "user":
        yield _WORDLESS


def _starts_a_message(part: Part, previous: Part) -> bool:
    if isinstance(part, str):
        return not isinstance(previous, str)
    return isinstance(part, ToolRequest) and isinstance(previous, ToolResult)


def _read_block(block: Any) -> list[Part]:
    if part := read_part(block):
        return [part]
    return read_provider_parts(block) if isinstance(block, dict) else []


def _parts(item: dict[str, Any], role: str) -> list[Part]:
    content = first(item, "parts", "content", "blocks")
    if content is None and role_of(item) is None:
        # OpenAI's Responses API lists requests and results beside the messages.
        content = item
    parts = [part for block in (content if isinstance(content, list) else [content]) for part in _read_block(block)]
    if role == "tool" and not any(isinstance(part, ToolResult) for part in parts):
        result = read_result(item)
        return [replace(result, content=_text(parts)) if result.content is None else result]
    has_more = not _BESIDE_PARTS.isdisjoint(item)
    if has_more and not any(isinstance(part, ToolRequest) and not part.by_provider for part in parts):
        # LangChain keeps the provider's form too, and some instrumentations pass on only that.
        holder = item if "tool_calls" in item else mapping(item.get("additional_kwargs")) | item
        calls = objects(holder.get("tool_calls")) or [mapping(holder.get("function_call"))]
        hosted = {part.call_id for part in parts if isinstance(part, ToolRequest) and part.call_id}
        parts += [request for call in calls if call and (request := read_request(call)).call_id not in hosted]
    return parts


def _message(role: str, parts: list[Part]) -> Message:
    if len(parts) == 1 and isinstance(parts[0], str):  # As most are.
        return Message(role=role, text=parts[0])
    results = tuple(part for part in parts if isinstance(part, ToolResult))
    return Message(
        role="tool" if len(results) == len(parts) else role,
        text=_text(parts),
        tool_requests=tuple(part for part in parts if isinstance(part, ToolRequest)),
        tool_results=results,
    )


def _text(parts: list[Part]) -> str | None:
    return "\n".join(part for part in parts if isinstance(part, str)) or None
