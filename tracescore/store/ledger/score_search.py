"""Finding recorded scores, a page at a time."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Executable, exists, func, literal, select, tuple_

from tracescore.core.dimensions import Dimensions
from tracescore.store.ledger.schema import NOT_PASSED, RUNS, SCORES
from tracescore.store.ledger.score_counts import UNNAMED
from tracescore.store.ledger.slices import having
from tracescore.store.ledger.table import TableStore, of_run, same_run


class RecordedScore(NamedTuple):
    """A row of `scores`."""

    id: int
    counted_at: float
    scored_at: float
    trace_id: str
    span_id: str
    agent: str
    name: str
    version: str
    kind: str
    scope: str
    label: str
    value: float
    reason: str | None
    work_item_id: str
    explanation: str
    details: dict[str, Any]
    dimensions: dict[str, str]
    """Its run's."""


@dataclass(frozen=True, kw_only=True)
class FailureFilter:
    """Each part that is given must hold."""

    labels: Sequence[str]
    since: float | None = None
    agent: str | None = None
    name: str | None = None
    version: str | None = None
    reason: str | None = None
    dimensions: Dimensions = field(default_factory=dict)


_COMPUTED = {
    "scored_at": func.coalesce(SCORES.c.scored_at, SCORES.c.counted_at),
    "dimensions": select(RUNS.c.dimensions).where(same_run(RUNS, SCORES)).scalar_subquery(),
}
_SELECT = select(*[_COMPUTED[name] if name in _COMPUTED else SCORES.c[name] for name in RecordedScore._fields])


class ScoreSearch(TableStore):
    """The page's queries."""

    def is_empty(self) -> bool:
        with self._database.reading() as transaction:
            return not transaction.rows(select(SCORES.c.id).limit(1))

    def failures(self, wanted: FailureFilter, before: tuple[float, int] | None, limit: int) -> list[RecordedScore]:
        """Scores other than passes, newest run first. `before` is the `counted_at` and id of the last one seen."""
        scores = SCORES.c
        exact = {"name": wanted.name, "version": wanted.version, "reason": wanted.reason}
        ids = select(scores.id).where(NOT_PASSED, scores.label.in_(wanted.labels))
        ids = ids.where(*[scores[column] == value for column, value in exact.items() if value])
        if wanted.since:
            ids = ids.where(scores.counted_at >= wanted.since)
        if before:
            ids = ids.where(tuple_(scores.counted_at, scores.id) < tuple_(literal(before[0]), literal(before[1])))
        if wanted.agent and wanted.agent.casefold() == UNNAMED:
            ids = ids.where(func.lower(scores.agent).in_(["", UNNAMED]))
        elif wanted.agent:
            ids = ids.where(func.lower(scores.agent) == func.lower(wanted.agent))
        if wanted.dimensions:
            ids = ids.where(exists().where(same_run(RUNS, SCORES), *having(RUNS.c.dimensions, wanted.dimensions)))
        # Without dimensions, the inner query is answered by the index `scores_not_passed` alone, however few match.
        newest = (scores.counted_at.desc(), scores.id.desc())
        page = ids.order_by(*newest).limit(limit).correlate(None)
        return self._read(_SELECT.where(scores.id.in_(page)).order_by(*newest))

    def of_trace(self, trace_id: str, after: tuple[str, str, str] | None, limit: int) -> list[RecordedScore]:
        """In the order of span id, name and version, which `after` gives for the last one seen."""
        order = (SCORES.c.span_id, SCORES.c.name, SCORES.c.version)
        query = _SELECT.where(SCORES.c.trace_id == trace_id).order_by(*order).limit(limit)
        return self._read(query.where(tuple_(*order) > after) if after else query)

    def of_run(self, trace_id: str, span_id: str) -> list[RecordedScore]:
        return self._read(_SELECT.where(of_run(SCORES, trace_id, span_id)).order_by(SCORES.c.name, SCORES.c.version))

    def _read(self, query: Executable) -> list[RecordedScore]:
        with self._database.reading() as transaction:
            rows = transaction.rows(query)
        return [RecordedScore._make([*row[:-2], *(json.loads(text or "{}") for text in row[-2:])]) for row in rows]
