"""Whether a run is visibly missing spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property

from tracescore.core.span import Span
from tracescore.receiver.roots import Candidate, Partition


class Holes:
    """An orphan counts against a run only if it could be the run's: it started during it, in one of its services.

    Otherwise every run of a busy trace would be held up by its neighbours' unfinished work.
    """

    def __init__(self, found: Partition) -> None:
        self._found = found

    def in_run(self, run: Candidate) -> bool:
        convention = run.root.convention
        if convention and (lacks := convention.lacks_spans(run.root, run.spans)) is not None:
            return lacks
        return bool(self._found.orphans) and (self._other_orphans if run.orphaned else self._orphans).any_during(run)

    @cached_property
    def _orphans(self) -> "_Orphans":
        return _Orphans(self._found.orphans)

    @cached_property
    def _other_orphans(self) -> "_Orphans":
        """Agents that each lack only an ancestor are no sign of a hole in one another."""
        return _Orphans(set(self._found.orphans) - {run.top for run in self._found.runs if run.orphaned})


class _Orphans:
    def __init__(self, orphans: Iterable[Span]) -> None:
        self._spans = set(orphans)
        self._starts: dict[str, list[int]] = {}
        for span in sorted(self._spans, key=lambda span: span.start_ns):
            self._starts.setdefault(span.origin.service, []).append(span.start_ns)

    def any_during(self, run: Candidate) -> bool:
        first, last, top = run.root.start_ns, run.root.end_ns, run.top
        services = {span.origin.service for span in run.spans} & self._starts.keys()
        count = sum(
            bisect_right(self._starts[name], last) - bisect_left(self._starts[name], first) for name in services
        )
        own_ancestor = top in self._spans and top.origin.service in services and first <= top.start_ns <= last
        return count > own_ancestor
