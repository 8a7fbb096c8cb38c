"""What a run inside another means for the outer one.

    invoke_agent ops        Incomplete: a manifest's `root` made a run of `handle_cleanup`, and so took `delete_db`
      handle_cleanup        away.
        execute_tool delete_db

    invoke_agent proxy      No run: it did nothing but pass the request to an agent in another service. With a call
      POST /ask (SERVER)    of its own it would be a run, and a whole one.
        invoke_agent billing

The inner run may be closed long before the outer one arrives, so both rules work from a remembered `InnerRun`.
"""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from zlib import crc32

from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Role, Span
from tracescore.core.run import Run, in_start_order
from tracescore.core.run.tree import Tree
from tracescore.core.trace_memory import InnerRun, TraceMemory
from tracescore.receiver.runs.holes import StartTimes
from tracescore.receiver.runs.roots import Candidate, has_named_root

_MAX_SERVICE_NAME = 200


class Nesting:
    """Places each run of a trace, open or closed, under the open run above it."""

    def __init__(self, spans: Mapping[bytes, Span], runs: Sequence[Candidate], memory: TraceMemory) -> None:
        self._spans, self._memory = spans, memory
        self._inside: dict[bytes, list[InnerRun]] = {run.root.span_id: [] for run in runs}
        self._climbed: dict[bytes, tuple[bytes, bool]] = {}
        self._unlinked: list[InnerRun] = []
        """Those that hang from a span which has never arrived."""
        self.described = {run: _describe(run) for run in runs if run.root.parent_id and not _stands_alone(run)}
        for inner in (*self.described.values(), *memory.inner_runs):
            lifted = self._lift(inner)
            if (above := lifted.parent_id) in self._inside:
                self._inside[above].append(lifted)
            elif above and above not in memory.closed and above not in memory.under_local_root:
                self._unlinked.append(lifted)

    def lost_spans(self, run: Candidate) -> bool:
        """Whether an inner run has spans that would otherwise be this one's."""
        takers = {(inner.selector, inner.agent) for inner in self._inside[run.root.span_id] if _takes_spans(inner)}
        # One `root` and one agent mean one manifest, which asked for the two runs and judges every call of both.
        return bool(takers) and (run.selector is None or takers != {_identity(run)})

    def may_have_lost_spans(self, run: Candidate) -> bool:
        """Whether another `root` selected a span during this run, and the spans that would show where are missing."""
        if not self._unlinked:
            return False
        others = self._unlinked_selectors - {_checksum_of_selector(run)}
        services = {span.origin.service for span in run.spans} if others else ()
        return any(self._selected_starts.count_in(run, (service, other)) for service in services for other in others)

    def is_proxy(self, run: Candidate) -> bool:
        inside = self._inside[run.root.span_id]
        if not (inside or self._unlinked) or not _did_no_work(run):
            return False
        if any(map(_is_delegate, inside)):
            return True
        # With the span between the two lost, only the times say so. That is too little to discard a failure for.
        starts = self._delegate_starts
        elsewhere = starts.count_in(run, None) > starts.count_in(run, run.root.origin.service)
        return elsewhere and not reader(run.root).error(run.root)

    def taken_from_closed_span(self, run: Candidate) -> bytes | None:
        """The id of a span in a closed run, if this run has spans that would otherwise have been that run's."""
        if run not in self.described or not self._memory.closed:
            return None
        lifted = self._lift(self.described[run])
        return lifted.parent_id if lifted.parent_id in self._memory.closed and _takes_spans(lifted) else None

    def lifted_over(self, dropped: Set[bytes], closed_now: Set[InnerRun]) -> set[InnerRun]:
        """Closed runs that hang from plain spans which are leaving the buffer, now hung from what is above those."""
        below = [inner for inner in (*closed_now, *self._memory.inner_runs) if inner.parent_id in dropped]
        leaving = {span_id: self._spans[span_id] for span_id in dropped} if below else {}
        climbed: dict[bytes, tuple[bytes, bool]] = {}
        return {lifted for inner in below if (lifted := _lift(inner, leaving, climbed)).parent_id}

    def _lift(self, inner: InnerRun) -> InnerRun:
        return _lift(inner, self._between_runs, self._climbed) if inner.parent_id in self._spans else inner

    @cached_property
    def _between_runs(self) -> dict[bytes, Span]:
        closed, roots = self._memory.closed, self._inside
        return {key: span for key, span in self._spans.items() if key not in roots and key not in closed}

    @cached_property
    def _unlinked_selectors(self) -> set[int]:
        return {inner.selector for inner in self._unlinked if inner.selector}

    @cached_property
    def _selected_starts(self) -> StartTimes:
        local = (inner for inner in self._unlinked if inner.selector and not inner.remote)
        return StartTimes(((inner.service, inner.selector), inner.parent_id, inner.start_ns) for inner in local)

    @cached_property
    def _delegate_starts(self) -> StartTimes:
        """Each is in its service's group, and in the group None."""
        delegates = filter(_is_delegate, self._unlinked)
        return StartTimes(
            (group, each.parent_id, each.start_ns) for each in delegates for group in (None, each.service)
        )


def _lift(inner: InnerRun, through: Mapping[bytes, Span], climbed: dict[bytes, tuple[bytes, bool]]) -> InnerRun:
    """The run, hung from its first ancestor that is not in `through`. `climbed` keeps many such climbs linear."""
    path, above = [], inner.parent_id
    while above in through and above not in climbed:
        climbed[above] = b"", False  # Where a cycle of parents ends.
        path.append(span := through[above])
        above = span.parent_id
    above, remote = climbed.get(above, (above, False))
    for span in reversed(path):
        remote = remote or span.is_local_root
        climbed[span.span_id] = above, remote
    return inner._replace(parent_id=above, remote=inner.remote or remote) if above != inner.parent_id else inner


def _takes_spans(inner: InnerRun) -> bool:
    """In one process, all that is under a run's root is its own, unless it was selected or was closed first."""
    return inner.has_loose_calls or not inner.remote


def _stands_alone(run: Candidate) -> bool:
    """A root that its dialect names, such as fullsend's `run`, was never a part of the run above it."""
    return run.selector is None and has_named_root(run.root)


def _is_delegate(inner: InnerRun) -> bool:
    return inner.remote and not inner.has_loose_calls


def _describe(run: Candidate) -> InnerRun:
    root = run.root
    loose = run.inferred or (run.selector is not None and _has_loose_calls(run))
    service = root.origin.service[:_MAX_SERVICE_NAME]
    return InnerRun(root.parent_id, root.is_local_root, loose, *_identity(run), service, root.start_ns, root.span_id)


def _has_loose_calls(run: Candidate) -> bool:
    return any(above is None and span.role is not Role.AGENT for span, above in Tree(run.spans).above.items())


def _identity(run: Candidate) -> tuple[int, int]:
    if run.selector is None:
        return 0, 0
    agent = Run(trace_id="", root=run.root, spans=in_start_order(run.spans)).agent or ""
    return _checksum_of_selector(run), crc32(agent.casefold().encode(errors="replace"))


def _checksum_of_selector(run: Candidate) -> int:
    return 0 if run.selector is None else crc32(repr(run.selector).encode()) + 1


def _did_no_work(run: Candidate) -> bool:
    root = run.root
    if root.role is not Role.AGENT or any(span.role is not Role.OTHER for span in run.spans if span is not root):
        return False
    # A client's span repeats the usage of the agent that it called.
    used_tokens = reader(root).usage(root).input_tokens and not root.is_outbound
    return not used_tokens and root.text("gen_ai.operation.name") != "invoke_workflow"
