"""Spans and log records while nobody is reading them: in the buffer, in a queue or kept in the ledger."""

from collections.abc import Iterable, Sequence

import msgpack

from tracescore.core.otlp.span import LogRecord, Origin, Span

Record = tuple[Origin, bytes]
"""One span or log record, as protobuf."""


def pack(records: Sequence[Record]) -> bytes:
    """The stored form: `[[resource, scope, is_log, [record, ...]], ...]` in MessagePack."""
    groups: dict[Origin, list[bytes]] = {}
    for origin, encoded in records:
        groups.setdefault(origin, []).append(encoded)
    return msgpack.packb([(origin.resource, origin.scope, origin.is_log, group) for origin, group in groups.items()])


def unpack(packed: bytes) -> list[Record]:
    records: list[Record] = []
    for resource, scope, is_log, group in msgpack.unpackb(packed):
        origin = Origin.of(resource, scope, is_log)
        records += [(origin, encoded) for encoded in group]
    return records


def records_of(items: Iterable[Span | LogRecord]) -> list[Record]:
    return [(item.origin, item.encoded) for item in items]
