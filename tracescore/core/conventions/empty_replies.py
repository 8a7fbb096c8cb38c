"""Telling a reply that was recorded and holds nothing from one that was not recorded, in any provider's shape."""

from typing import Any

from tracescore.core.conventions.payloads import MAX_DEPTH, structured

_ENVELOPES = ("choices", "candidates", "generations", "output", "message", "message_content", "kwargs", "data")
_CONTENT = ("parts", "content", "contents", "blocks", "text", "additional_kwargs")
_BESIDE_CONTENT = (
    "tool_calls",
    "invalid_tool_calls",
    "function_call",
    "function_call_name",
    "refusal",
    "audio",
    "images",
)
_KEYS = (*_ENVELOPES, *_CONTENT, *_BESIDE_CONTENT)
_SIGNS_OF_A_REPLY = ("role", "finish_reason", "finishReason")
_REASONING = ("reasoning", "thinking", "redacted_thinking")
_TEXT = ("text", "output_text")
_MESSAGE = (
    None,
    "message",
    "constructor",
    "ai",
    "AIMessageChunk",
    "ChatGeneration",
    "ChatGenerationChunk",
    "LLMResult",
)


def holds_nothing(recorded: Any) -> bool:
    """Whether it has at most reasoning and white space. What is redacted, cut or of an unknown shape has more."""
    decoded = structured(recorded)
    return _is_blank(decoded if isinstance(decoded, dict | list) else recorded, MAX_DEPTH)


def _is_blank(value: Any, room: int) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list):
        return room > 0 and all(_is_blank(item, room - 1) for item in value)
    if not isinstance(value, dict) or not value:
        return not value
    kind = value.get("type")
    if kind in _REASONING or value.get("thought") is True:
        return True
    fields = [value[key] for key in _KEYS if key in value]
    # With content off, a text part is recorded without its text.
    is_known = bool(fields) or (kind not in _TEXT and any(key in value for key in _SIGNS_OF_A_REPLY))
    return is_known and kind in (*_TEXT, *_MESSAGE) and _is_blank(fields, room - 1)
