"""An OTLP protobuf request. In a file nothing says whether it holds traces, logs or metrics, so its items must."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tracescore.receiver.otlp.protobuf_decoding import from_protobuf
from tracescore.receiver.otlp.signals import LOGS, TRACES, Decoded, Undecodable

_FIXED_64, _BYTES = 1, 2
# A request opens with two nested fields. The first tag is also a line feed, but text has no 0x12, the tag of field 2.
_OPENING = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f](?=[\n\x12]).*\x12", re.DOTALL)
_METRIC_NAME = re.compile(rb"[ -~]+")
_NOT_OTLP = "not an OTLP protobuf request, or one that is cut off or damaged"


def matches(head: bytes) -> bool:
    return bool(_OPENING.match(head))


def decode(request: bytes) -> Iterator[Decoded]:
    """Gives nothing for metrics."""
    kinds = set[str]()
    try:
        for item in _items(request):
            kinds.add(_kind(item))
            if "span" in kinds:
                break
    except DecodeError:
        raise Undecodable(_NOT_OTLP) from None
    if "span" in kinds:
        yield from_protobuf(TRACES, request)
    elif "log record" in kinds:
        yield from_protobuf(LOGS, request)
    elif not kinds:
        raise Undecodable("a protobuf message with no OTLP spans, log records or metrics")


def _items(request: bytes) -> Iterator[bytes]:
    """All three signals keep resources in field 1, their scopes in field 2, and the scopes' items in field 2."""
    for resource in _values(request, 1):
        for scope in _values(resource, 2):
            yield from _values(scope, 2)


def _kind(item: bytes) -> Literal["span", "log record", "metric"]:
    """What is neither of the others counts as a span, so that damage is reported and not ignored."""
    try:
        fields = _fields(item)
    except DecodeError:
        return "span"
    # Fields 7 and 8 are a span's times. Field 1 is a span's trace id, a metric's name, or a log record's time.
    if any((number, _FIXED_64) in fields for number in (7, 8)):
        return "span"
    if (1, _BYTES) not in fields:
        return "log record"
    return "metric" if _METRIC_NAME.fullmatch(fields[1, _BYTES][0]) else "span"


def _values(message: bytes, number: int) -> list[bytes]:
    return _fields(message).get((number, _BYTES), [])


def _fields(message: bytes) -> dict[tuple[int, int], list[Any]]:
    """Values by field number and wire type."""
    fields: dict[tuple[int, int], list[Any]] = {}
    for field in UnknownFieldSet(Empty.FromString(message)):  # type: ignore[attr-defined]
        fields.setdefault((field.field_number, field.wire_type), []).append(field.data)
    return fields
