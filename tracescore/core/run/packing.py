"""A whole run as bytes, for queues and for keeping."""

import msgpack

from tracescore.core.conventions import CONVENTIONS
from tracescore.core.otlp.records import pack, records_of, unpack
from tracescore.core.run import Cause, Run, in_start_order
from tracescore.core.run.decoding import decode
from tracescore.core.run.prices import Price


def pack_run(run: Run) -> bytes:
    records = pack(records_of([*run.spans, *run.logs]))
    fields = (run.trace_id, run.span_id, run.convention, run.cause, run.incomplete, run.orphaned, records)
    return msgpack.packb((*fields, run.log_tools, dict(run.prices)))


def unpack_run(packed: bytes) -> Run:
    """Ignores the fields that a later release has added."""
    trace_id, span_id, convention, cause, incomplete, orphaned, records, *added = msgpack.unpackb(packed)
    spans, logs = decode(unpack(records))
    root = spans.get(bytes.fromhex(span_id))
    if root:
        # A root may have been recognised only by the spans around it.
        root.convention = next((c for c in CONVENTIONS if c.root_name and c.name == convention), root.convention)
    return Run(
        trace_id=trace_id,
        root=root,
        spans=in_start_order(list(spans.values())),
        logs=logs,
        cause=Cause(cause),
        incomplete=incomplete,
        orphaned=orphaned,
        log_tools=tuple(added[0]) if added else (),
        prices={name: Price(*rates[: len(Price._fields)]) for name, rates in added[1].items()} if added[1:] else {},
    )
