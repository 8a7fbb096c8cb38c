"""Decoding OTLP protobuf, and saving what can be saved from a request that the parser refuses whole.

Go senders pass on strings that were cut in the middle of a character, and one span may be nested too deeply.
"""

from functools import cache
from typing import Any

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto
from google.protobuf.message import DecodeError, Message

from tracescore.core.otlp.descriptors import leave_spans_as_bytes, variant
from tracescore.receiver.otlp.signals import Decoded, Signal, Undecodable


def from_protobuf(signal: Signal, body: bytes) -> Decoded:
    try:
        return Decoded(signal, signal.request.FromString(body), body)
    except DecodeError:
        pass
    try:
        return _salvage(signal, body)
    except DecodeError:
        raise Undecodable(f"not a protobuf {signal.request.__name__}") from None


def _salvage(signal: Signal, body: bytes) -> Decoded:
    resources, scopes, items = signal.levels
    envelope = _repaired(signal.request, body)
    malformed = 0
    for group in getattr(envelope, resources):
        for scoped in getattr(group, scopes):
            encoded_items = getattr(scoped, items)
            kept = [encoded for item in encoded_items if (encoded := _readable(signal, item)) is not None]
            malformed += len(encoded_items) - len(kept)
            encoded_items[:] = kept
    repaired = envelope.SerializeToString()
    return Decoded(signal, signal.request.FromString(repaired), repaired, malformed)


def _readable(signal: Signal, encoded: bytes) -> bytes | None:
    try:
        if not signal.can_read(encoded):
            encoded = _repaired(signal.item, encoded).SerializeToString()
    except DecodeError:
        return None
    return encoded if signal.can_read(encoded) else None


def _repaired(message_type: type[Message], encoded: bytes) -> Any:
    message = _lenient(message_type.DESCRIPTOR).FromString(encoded)
    _repair_strings(message, message_type.DESCRIPTOR)
    return message


@cache
def _lenient(descriptor: Any) -> Any:
    """The same message with its strings, and any spans or log records in it, left as bytes."""

    def leave_as_bytes(message: DescriptorProto) -> None:
        leave_spans_as_bytes(message)
        for field in message.field:
            if field.type == FieldDescriptorProto.TYPE_STRING:
                field.type = FieldDescriptorProto.TYPE_BYTES

    return variant(descriptor, leave_as_bytes)


def _repair_strings(message: Any, original: Any) -> None:
    for field, value in message.ListFields():
        declared = original.fields_by_name[field.name]
        if field.message_type and declared.message_type:
            for child in [value] if isinstance(value, Message) else value:
                _repair_strings(child, declared.message_type)
        elif declared.type == declared.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
