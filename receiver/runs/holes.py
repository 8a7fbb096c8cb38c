"""Whether a run is visibly missing spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from functools import cached_property

from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Span
from tracescore.receiver.runs.roots import Candidate, Grouping


class StartTimes:
    """Spans whose parent is missing, sorted into groups, to ask how many of a group may belong under a run."""

    def __init__(self, entries: Iterable[tuple[Hashable, bytes, int]]) -> None:
        """Each entry is a group, the missing parent's id and a start time."""
        self._starts: dict[tuple[Hashable, bytes | None], list[int]] = {}
        for group, parent_id, start_ns in sorted(entries, key=lambda entry: entry[2]):
            for parent in (None, parent_id):
                self._starts.setdefault((group, parent), []).append(start_ns)

    def count_in(self, run: Candidate, group: Hashable) -> int:
        """Those that started during the run, less those that hang from the same missing span as the run does."""
        # A root that was inferred from the calls seen so far would grow to take in any call that is missing.
        during = run.top if run.inferred else run.root

        def count(parent_id: bytes | None) -> int:
            starts = self._starts.get((group, parent_id), ())
            return bisect_right(starts, during.end_ns) - bisect_left(starts, during.start_ns)

        return count(None) - count(run.top.parent_id)


class Holes:
    """An orphan, a span whose parent is missing, counts against a run unless it cannot be the run's.

    Otherwise every run of a busy trace would be held up by its neighbours' unfinished work.
    """

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping

    def in_run(self, run: Candidate) -> bool:
        if (lacks := reader(run.root).lacks_spans(run.root, run.spans)) is not None:
            return lacks
        if not self._grouping.orphans:
            return False
        orphans = self._other_orphans if run.orphaned else self._orphans
        return any(orphans.count_in(run, service) for service in {None, *(span.origin.service for span in run.spans)})

    @cached_property
    def _orphans(self) -> StartTimes:
        return _by_parents_service(self._grouping.orphans)

    @cached_property
    def _other_orphans(self) -> StartTimes:
        """Agents that each lack only an ancestor are no sign of a hole in one another."""
        tops = {run.top for run in self._grouping.runs if run.orphaned}
        return _by_parents_service(set(self._grouping.orphans) - tops)


def _by_parents_service(orphans: Iterable[Span]) -> StartTimes:
    """The group is None where the missing parent may be in any service."""
    return StartTimes(
        (span.origin.service if span.has_local_parent else None, span.parent_id, span.start_ns) for span in orphans
    )
