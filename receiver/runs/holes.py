"""Whether a run is visibly missing spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property

from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Span
from tracescore.receiver.runs.roots import Candidate, Grouping


class Holes:
    """An orphan counts against a run unless it cannot be the run's.

    Otherwise every run of a busy trace would be held up by its neighbours' unfinished work.
    """

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping

    def in_run(self, run: Candidate) -> bool:
        if (lacks := reader(run.root).lacks_spans(run.root, run.spans)) is not None:
            return lacks
        return bool(self._grouping.orphans) and (self._other_orphans if run.orphaned else self._orphans).could_be_in(
            run
        )

    @cached_property
    def _orphans(self) -> "_Orphans":
        return _Orphans(self._grouping.orphans)

    @cached_property
    def _other_orphans(self) -> "_Orphans":
        """Agents that each lack only an ancestor are no sign of a hole in one another."""
        return _Orphans(set(self._grouping.orphans) - {run.top for run in self._grouping.runs if run.orphaned})


class _Orphans:
    def __init__(self, orphans: Iterable[Span]) -> None:
        self._starts: dict[tuple[str | None, bytes | None], list[int]] = {}
        """By the service that the missing parent must be in, if that is known; and for all parents, or one."""
        for span in sorted(orphans, key=lambda span: span.start_ns):
            service = span.origin.service if span.has_local_parent else None
            for parent_id in (None, span.parent_id):
                self._starts.setdefault((service, parent_id), []).append(span.start_ns)

    def could_be_in(self, run: Candidate) -> bool:
        """Whether one started during the run, in a service that it may be in, and hangs from no span above it."""
        # A root that was inferred from the calls seen so far would grow to take in any call that is missing.
        during = run.top if run.inferred else run.root

        def count(service: str | None, parent_id: bytes | None) -> int:
            starts = self._starts.get((service, parent_id), ())
            return bisect_right(starts, during.end_ns) - bisect_left(starts, during.start_ns)

        services = {None, *(span.origin.service for span in run.spans)}
        return any(count(service, None) > count(service, run.top.parent_id) for service in services)
