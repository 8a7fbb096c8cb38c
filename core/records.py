"""Spans and log records while nobody is reading them: in the buffer, in a queue or kept in the ledger."""

from collections.abc import Iterable, Sequence

import msgpack

from tracescore.core.conventions import classify
from tracescore.core.span import LogRecord, Origin, Span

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


def decode(records: Sequence[Record]) -> tuple[dict[bytes, Span], list[LogRecord]]:
    """Classified spans by id, and log records in time order. Repeats count once."""
    logs = {encoded: LogRecord(origin, encoded) for origin, encoded in records if origin.is_log}
    if logs:
        records = [record for record in records if not record[0].is_log]
    spans: dict[bytes, Span] = {}
    for span in Span.decode_all([origin for origin, _ in records], [encoded for _, encoded in records]):
        # Of two that share an id but differ, the one kept must not depend on which came first.
        if span.span_id not in spans or _rank(span) > _rank(spans[span.span_id]):
            spans[span.span_id] = span
    classify(spans.values())
    return spans, sorted(logs.values(), key=lambda log: (log.time_ns, log.encoded))


def _rank(span: Span) -> tuple[int, int, bytes, bytes]:
    return span.end_ns, len(span.encoded), span.encoded, span.origin.resource


def records_of(items: Iterable[Span | LogRecord]) -> list[Record]:
    return [(item.origin, item.encoded) for item in items]
