"""Scores counted by the hour, in all and for each slice, so that a trend never reads the scores themselves."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Executable, Table, bindparam, func, select, tuple_

from tracescore.core.dimensions import Dimensions
from tracescore.core.score import Label, Score
from tracescore.core.tally import Tally
from tracescore.store.database import VALUES, Database, Transaction
from tracescore.store.ledger.runs import Placement
from tracescore.store.ledger.schema import SCORE_COUNTS, SLICE_COUNTS
from tracescore.store.ledger.slices import HOUR, UNNAMED, agent_key, in_slices
from tracescore.store.ledger.table import PRUNE_STEP, TableStore

__all__ = ["HOUR", "UNNAMED", "ScoreCounts", "Series", "SeriesKey", "of_series", "sums"]

_POSITIONS = {Label.PASS: 0, Label.FAIL: 1, Label.SKIP: 2, Label.ERROR: 3}

SeriesKey = tuple[str, str, str]
"""An agent's case-folded name, since manifests match without regard to case, then a score's name and version."""


class Series(NamedTuple):
    """The scores of one agent's measurement version, over time."""

    key: SeriesKey
    agent: str
    counts: dict[int, Tally]
    """By the start of each step that has scores, in order."""


_KEY = ("agent_key", "name", "version")
_HOUR_KEY = (*_KEY, "hour")
_DELETE_SLICES = SLICE_COUNTS.delete().where(*[SLICE_COUNTS.c[name] == bindparam(f"its_{name}") for name in _HOUR_KEY])


class ScoreCounts(TableStore):
    """A score is counted in the hour in which its run counts."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._statements: dict[Table, Executable] = {}

    def add(self, transaction: Transaction, scores: Sequence[Score], places: Sequence[Placement]) -> None:
        counts = Counter(
            (score.subject.agent, score.name, score.version, time // HOUR, its_slice.id, score.label)
            for score, (time, its_slice) in zip(scores, places, strict=True)
        )
        totals: dict[tuple[Any, ...], list[int]] = {}
        by_slice: dict[tuple[Any, ...], list[int]] = {}
        for (agent, name, version, hour, slice_id, label), count in counts.items():
            key = (agent_key(agent), name, version, int(hour) * HOUR)
            totals.setdefault((*key, agent or UNNAMED), [0, 0, 0, 0])[_POSITIONS[label]] += count
            by_slice.setdefault((*key, slice_id), [0, 0, 0, 0])[_POSITIONS[label]] += count
        self._add_to(transaction, SCORE_COUNTS, "agent", totals)
        self._add_to(transaction, SLICE_COUNTS, "slice", by_slice)

    def prune(self, before: float) -> int:
        counts = SCORE_COUNTS.c
        old = select(counts.id, *counts[_HOUR_KEY]).where(counts.hour < math.ceil(before - HOUR))
        with self._database.writing() as transaction:
            ids, deleted = [], 0
            for row_id, *key in transaction.rows(old.limit(PRUNE_STEP)):
                if deleted < PRUNE_STEP:
                    ids.append(row_id)
                    parameters = {f"its_{name}": value for name, value in zip(_HOUR_KEY, key, strict=True)}
                    deleted += max(transaction.execute(_DELETE_SLICES, **parameters), 1)
            transaction.rows_among(SCORE_COUNTS.delete().where(counts.id.in_(VALUES)), ids)
        return deleted

    def series(
        self,
        *,
        since: int,
        step: int,
        agent: str | None,
        name: str | None,
        after: SeriesKey | None,
        limit: int,
        dimensions: Dimensions | None = None,
        worst_first: bool = False,
    ) -> list[Series]:
        """Those with scores since then, in the order of their keys. `since` and `step` are whole hours.

        `worst_first` orders them by their share of fails and errors instead, whatever the `dimensions`.
        """
        counts = SCORE_COUNTS.c
        keys = select(*counts[_KEY], func.min(counts.agent)).where(counts.hour >= since)
        if agent:
            keys = keys.where(counts.agent_key == agent_key(agent))
        if name:
            keys = keys.where(counts.name == name)
        if worst_first:
            bad = func.sum(counts.failed + counts.errors)
            keys = keys.order_by((bad / (bad + func.sum(counts.passed) + 1.0)).desc())
        elif after:
            keys = keys.where(tuple_(*counts[_KEY]) > after)
        table = SLICE_COUNTS if dimensions else SCORE_COUNTS
        hours = (
            select(table.c.hour, *sums(table)).where(table.c.hour >= since, *of_series(table)).group_by(table.c.hour)
        )
        if dimensions:
            # With `+ 0` the rows are read in order, instead of being looked up slice by slice.
            hours = hours.where(in_slices(table.c.slice + 0, dimensions, agent))
        # Hours come in the order of the key, so they are added up first, without a sort.
        hourly = hours.subquery()
        start = (hourly.c.hour - hourly.c.hour % step).label("start")
        steps = select(start, *sums(hourly)).group_by(start).order_by(start)
        found: list[Series] = []
        with self._database.reading() as transaction:
            ordered = transaction.rows(keys.group_by(*counts[_KEY]).order_by(*counts[_KEY]))
            seen = next((number for number, row in enumerate(ordered, 1) if row[:3] == after), 0)
            for *key, shown in ordered[seen:]:
                if len(found) < limit and (rows := transaction.rows(steps, **dict(zip(_KEY, key, strict=True)))):
                    found.append(Series(tuple(key), shown, {start: Tally(*totals) for start, *totals in rows}))
        return found

    def _add_to(
        self, transaction: Transaction, table: Table, last: str, rows: dict[tuple[Any, ...], list[int]]
    ) -> None:
        if table not in self._statements:  # It takes longer to build than to run.
            insert = transaction.upsert(table)
            added = {column: table.c[column] + insert.excluded[column] for column in Tally._fields}
            unique = [*_HOUR_KEY, last] if table is SLICE_COUNTS else _HOUR_KEY
            self._statements[table] = insert.on_conflict_do_update(index_elements=unique, set_=added)
        columns = (*_HOUR_KEY, last, *Tally._fields)
        # In the order of the key, so that two writers cannot deadlock.
        ordered = [dict(zip(columns, (*key, *rows[key]), strict=True)) for key in sorted(rows)]
        transaction.execute_each(self._statements[table], ordered)


def of_series(table: Table) -> list[ColumnElement[bool]]:
    """Conditions that take the parameters `agent_key`, `name` and `version`."""
    return [table.c[column] == bindparam(column) for column in _KEY]


def sums(table: Any) -> list[ColumnElement[int]]:
    """The fields of a `Tally`."""
    return [func.sum(table.c[column]).label(column) for column in Tally._fields]
