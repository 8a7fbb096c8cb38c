"""Finding recorded scores, a page at a time."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Executable, exists, func, literal, select, tuple_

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
    until: float | None = None
    agent: str | None = None
    name: str | None = None
    version: str | None = None
    reason: str | None = None
    dimensions: Dimensions = field(default_factory=dict)


MAX_COUNTED = 100_000
"""Of the newest failures that match, so that counting them takes a bounded time."""

_NEWEST = (SCORES.c.counted_at.desc(), SCORES.c.id.desc())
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
        ids = select(scores.id).where(*self._conditions(wanted))
        if before:
            ids = ids.where(tuple_(scores.counted_at, scores.id) < tuple_(literal(before[0]), literal(before[1])))
        # Without dimensions, the inner query is answered by the index `scores_not_passed` alone, however few match.
        page = ids.order_by(*_NEWEST).limit(limit).correlate(None)
        return self._read(_SELECT.where(scores.id.in_(page)).order_by(*_NEWEST))

    def reasons(self, wanted: FailureFilter) -> dict[str | None, int]:
        """How many of the `failures` have each reason, commonest first."""
        newest = select(SCORES.c.reason).where(*self._conditions(wanted)).order_by(*_NEWEST).limit(MAX_COUNTED)
        reason = newest.subquery().c.reason
        with self._database.reading() as transaction:
            return dict(
                transaction.rows(select(reason, func.count()).group_by(reason).order_by(func.count().desc(), reason))
            )

    def of_trace(self, trace_id: str, after: tuple[str, str, str] | None, limit: int) -> list[RecordedScore]:
        """In the order of span id, name and version, which `after` gives for the last one seen."""
        order = (SCORES.c.span_id, SCORES.c.name, SCORES.c.version)
        query = _SELECT.where(SCORES.c.trace_id == trace_id).order_by(*order).limit(limit)
        return self._read(query.where(tuple_(*order) > after) if after else query)

    def of_run(self, trace_id: str, span_id: str) -> list[RecordedScore]:
        return self._read(_SELECT.where(of_run(SCORES, trace_id, span_id)).order_by(SCORES.c.name, SCORES.c.version))

    def _conditions(self, wanted: FailureFilter) -> list[Any]:
        scores = SCORES.c
        exact = {"name": wanted.name, "version": wanted.version, "reason": wanted.reason}
        conditions = [NOT_PASSED, scores.label.in_(wanted.labels)]
        conditions += [scores[column] == value for column, value in exact.items() if value]
        if wanted.since is not None:
            conditions.append(scores.counted_at >= wanted.since)
        if wanted.until is not None:
            conditions.append(scores.counted_at < wanted.until)
        if wanted.agent:
            conditions.append(self._of_agent(wanted.agent))
        if wanted.dimensions:
            conditions.append(exists().where(same_run(RUNS, SCORES), *having(RUNS.c.dimensions, wanted.dimensions)))
        return conditions

    def _of_agent(self, wanted: str) -> ColumnElement[bool]:
        agent, folded = SCORES.c.agent, wanted.casefold()
        if wanted.isascii():
            return func.lower(agent).in_(["", UNNAMED] if folded == UNNAMED else [folded])
        # SQLite folds the case of ASCII letters only.
        with self._database.reading() as transaction:
            names = transaction.rows(select(agent).where(NOT_PASSED).distinct())
        return agent.in_([name for (name,) in names if name.casefold() == folded])

    def _read(self, query: Executable) -> list[RecordedScore]:
        with self._database.reading() as transaction:
            rows = transaction.rows(query)
        return [RecordedScore._make([*row[:-2], *(json.loads(text or "{}") for text in row[-2:])]) for row in rows]
