"""Which runs of a trace are under which: an agent's delegates, in other services."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tracescore.common.lazy import lazy
from tracescore.core.otlp.span import Role, Span
from tracescore.core.trace_memory import InnerRun, TraceMemory

MAX_DELEGATES = 1000


class Delegates(NamedTuple):
    root_ids: list[str]
    """In the order they started."""
    some_missing: bool


class CallTree:
    """It works from the memory of a trace's closed runs, so the order in which they closed does not matter."""

    def __init__(self, memory: TraceMemory) -> None:
        self._memory = memory

    def below(self, root: Span, spans: Sequence[Span]) -> Delegates:
        """The runs at any depth under the run that has this root and these spans."""
        direct = self._children.get(root.span_id, [])
        found, pending = dict[bytes, InnerRun](), list(direct)
        while pending and len(found) <= MAX_DELEGATES:
            inner = pending.pop()
            if inner.root_id not in found and inner.root_id != root.span_id:
                found[inner.root_id] = inner
                pending += self._children.get(inner.root_id, ())
        if len(found) > MAX_DELEGATES:
            return Delegates([], True)
        runs = sorted((each.start_ns, each.root_id.hex()) for each in found.values() if not each.is_proxy)
        missing = _awaits_an_agent(root, spans, direct) or self._has_stray_run_during(root)
        return Delegates([root_id for _, root_id in runs], missing)

    def _has_stray_run_during(self, root: Span) -> bool:
        starts = self._stray_starts
        return bisect_left(starts, root.end_ns) > bisect_left(starts, root.start_ns + 1)

    @lazy
    def _children(self) -> dict[bytes, list[InnerRun]]:
        children: dict[bytes, list[InnerRun]] = {}
        if self._memory.inner_runs:
            owners = {span: root for root, spans in self._memory.spans_by_root.items() for span in spans}
            for inner in self._memory.inner_runs:
                if owner := owners.get(inner.parent_id):
                    children.setdefault(owner, []).append(inner)
        return children

    @lazy
    def _stray_starts(self) -> list[int]:
        """Of the runs that hang from a span which never arrived, and so may be anyone's delegates."""
        memory = self._memory
        placed = {inner.root_id for inners in self._children.values() for inner in inners}
        unplaced = (inner for inner in memory.inner_runs if inner.root_id not in placed)
        return sorted(inner.start_ns for inner in unplaced if inner.parent_id not in memory.under_local_root)


class WholeTrace(NamedTuple):
    """All the runs of a trace that was read from files."""

    tree: CallTree
    runs: Mapping[str, Any]
    """Each `Run` by the id of its root. That class imports this module."""


def _awaits_an_agent(root: Span, spans: Sequence[Span], direct: Sequence[InnerRun]) -> bool:
    """Whether the run called a remote agent under which nothing reported."""
    requests = {span.span_id for span in spans if span.role is Role.AGENT and span.is_outbound and span is not root}
    if not requests:
        return False
    parents = {span.span_id: span.parent_id for span in spans}
    answered: set[bytes] = set()
    work = [span.parent_id for span in spans if span.role is not Role.OTHER]
    for span_id in (*work, *(inner.parent_id for inner in direct)):
        above = span_id
        while above in parents and above not in answered:
            answered.add(above)
            above = parents[above]
    # A delegate that came after the run had closed hangs from a late span, whose own parent is not remembered.
    late = {inner.root_id for inner in direct if inner.parent_id not in parents}
    return len(requests - answered) > len(late)
