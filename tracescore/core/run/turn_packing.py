"""A turn as bytes. Fields are stored by name, and those at their defaults are left out."""

import json
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

import msgpack

from tracescore.core.calls import Message, Period, ToolCall, ToolDefinition, ToolRequest, ToolResult
from tracescore.core.run.gaps import OWN_FACTS, Gap
from tracescore.core.run.turn import Opening, Said, Turn

Value = TypeVar("Value")


def pack_turn(turn: Turn) -> bytes:
    # JSON inside, since arguments and results can hold huge integers and lone surrogates, and MessagePack cannot.
    text = json.dumps(replace(turn, root=b""), default=_by_name, ensure_ascii=False, separators=(",", ":"))
    return msgpack.packb((text.encode(errors="surrogatepass"), turn.root))


def unpack_turn(packed: bytes) -> Turn:
    text, root, *_ = msgpack.unpackb(packed)
    return _built(
        Turn,
        json.loads(text) | {"root": root},
        opening=lambda stored: _built(Opening, stored),
        model_calls=tuple,
        tool_calls=_each(lambda stored: _built(ToolCall, stored, between=_period)),
        said=_each(lambda stored: Said(stored[0], _message(stored[1]))),
        documents=tuple,
        tool_definitions=_each(lambda stored: _built(ToolDefinition, stored)),
        gaps=lambda stored: {fact: Gap(*gap[:3]) for fact, gap in stored.items() if fact in OWN_FACTS},
    )


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {field.name: field.default for field in fields(kind)}


def _by_name(value: Any) -> dict[str, Any]:
    given = ((name, getattr(value, name), default) for name, default in _defaults(value.__class__).items())
    return {name: item for name, item, default in given if item != default}


def _built(kind: Callable[..., Value], stored: dict[str, Any], **readers: Callable[[Any], Any]) -> Value:
    known = _defaults(kind)
    return kind(
        **{name: readers[name](item) if name in readers else item for name, item in stored.items() if name in known}
    )


def _each(read: Callable[[Any], Value]) -> Callable[[list[Any]], tuple[Value, ...]]:
    return lambda items: tuple(map(read, items))


def _message(stored: dict[str, Any]) -> Message:
    requests, results = _each(lambda each: _built(ToolRequest, each)), _each(lambda each: _built(ToolResult, each))
    return _built(Message, stored, tool_requests=requests, tool_results=results)


def _period(stored: list[Any]) -> Period:
    start, end, exact, *_ = stored
    return Period(tuple(start), tuple(end), exact)
