"""A protobuf request is refused as `Undecodable`, or what is salvaged of it can be read back from the buffer."""

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from samples import check_read_back, small_requests

from tracescore.receiver.otlp.protobuf_decoding import from_protobuf
from tracescore.receiver.otlp.signals import SIGNALS, Undecodable

_ODD = [b"", b"\xff", b"cut \xe2\x82", b"\xed\xa0\xbd", bytes(8), bytes(16), b"\x0b" * 60 + b"\x0c" * 60]
_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5


def seeds():
    return (request.SerializeToString() for request in small_requests())


def mutate(data, rng):
    """Changes one field at any depth, and keeps the lengths around it right."""
    try:
        fields = [(each.field_number, each.wire_type, each.data) for each in UnknownFieldSet(Empty.FromString(data))]
    except DecodeError:
        return None
    if not fields:
        return None
    index = rng.randrange(len(fields))
    number, kind, value = fields[index]
    if kind != _SIZED:
        fields[index] = (number, kind, rng.choice([0, 1, 2**31, 2**63, 2**64 - 1]))
    elif rng.random() < 0.85 and (inner := mutate(value, rng)):
        fields[index] = (number, kind, inner)
    elif rng.random() < 0.3:
        fields.append((rng.randint(1, 16), kind, value))
    else:
        fields[index] = (number, kind, rng.choice([*_ODD, value + b"\xc3", _nested(rng.randint(44, 51))]))
    return b"".join(_encoded(*field) for field in fields)


def check(data):
    for signal in SIGNALS.values():
        try:
            decoded = from_protobuf(signal, data)
        except Undecodable:
            continue
        check_read_back(decoded)


def _nested(depth):
    """A value inside `depth` arrays."""
    value = b""
    for _ in range(depth):
        value = _encoded(5, _SIZED, _encoded(1, _SIZED, value))
    return value


def _encoded(number, kind, value):
    tag = _varint(number << 3 | kind)
    if kind == _SIZED:
        return tag + _varint(len(value)) + value
    if kind == _VARINT:
        return tag + _varint(value)
    size = {_FIXED_64: 8, _FIXED_32: 4}.get(kind)
    return tag + value.to_bytes(8, "little")[:size] if size else b""


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
