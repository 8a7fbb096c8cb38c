"""The tool calls of agents in other services, as calls of the run that delegated to them."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import merge

from tracescore.core.calls import Period, ToolCall
from tracescore.core.otlp.span import Span
from tracescore.core.run.turn import Turn


def with_delegates(calls: Sequence[ToolCall], delegates: Sequence[Turn], spans: Sequence[Span]) -> list[ToolCall]:
    by_id = {span.span_id.hex(): span for span in spans}
    theirs = [
        _shifted(call, _skew(delegate, by_id.get(delegate.parent_id)))
        for delegate in delegates
        for call in delegate.tool_calls
    ]
    return list(merge(calls, sorted(theirs, key=_start), key=_start))


def _start(call: ToolCall) -> int:
    return call.period.start[0]


def _skew(delegate: Turn, caller: Span | None) -> int:
    """The least change to the delegate's clock after which it does not start before it was called."""
    return max(caller.start_ns - delegate.start_ns, 0) if caller else 0


def _shifted(call: ToolCall, by: int) -> ToolCall:
    start, end, exact = call.period
    return replace(call, between=Period((start[0] + by, start[1]), (end[0] + by, end[1]), exact), unasked=False)
