"""Scores counted by the hour, so that a trend never reads the scores themselves."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, func, select, tuple_

from tracescore.core.score import Label, Score
from tracescore.store.database import Database, Transaction
from tracescore.store.ledger.schema import SCORE_COUNTS
from tracescore.store.ledger.table import TableStore

HOUR = 3600
UNNAMED = "unknown"
_LABELS = (Label.PASS, Label.FAIL, Label.SKIP, Label.ERROR)

SeriesKey = tuple[str, str, str]
"""An agent's case-folded name, since manifests match without regard to case, then a score's name and version."""


class Counts(NamedTuple):
    """Scores by label."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0


class Series(NamedTuple):
    """The scores of one agent's measurement version, over time."""

    key: SeriesKey
    agent: str
    counts: dict[int, Counts]
    """By the start of each step that has scores, in order."""


_KEY = ("agent_key", "name", "version")
_COLUMNS = (*_KEY, "hour", "agent", *Counts._fields)


class ScoreCounts(TableStore):
    """A score is counted in the hour in which its run counts."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._add: Executable | None = None

    def add(self, transaction: Transaction, scores: Sequence[Score], times: Sequence[float]) -> None:
        tally = Counter(
            (score.subject.agent, score.name, score.version, time // HOUR, score.label)
            for score, time in zip(scores, times, strict=True)
        )
        rows = [
            (_agent_key(agent), name, version, int(hour) * HOUR, agent or UNNAMED, *_one_label(label, count))
            for (agent, name, version, hour, label), count in tally.items()
        ]
        if self._add is None:
            self._add = _add_statement(transaction)  # It takes longer to build than to run.
        # In the order of the key, so that two writers cannot deadlock.
        transaction.execute_each(self._add, [dict(zip(_COLUMNS, row, strict=True)) for row in sorted(rows)])

    def prune(self, before: float) -> int:
        return self._prune(SCORE_COUNTS, SCORE_COUNTS.c.hour < math.ceil(before - HOUR))

    def series(
        self, *, since: int, step: int, agent: str | None, name: str | None, after: SeriesKey | None, limit: int
    ) -> list[Series]:
        """Those with scores since then, in the order of their keys. `since` and `step` are whole hours."""
        counts = SCORE_COUNTS.c
        key_columns = [counts[column] for column in _KEY]
        keys = select(*key_columns).distinct().where(counts.hour >= since).order_by(*key_columns).limit(limit)
        if agent:
            keys = keys.where(counts.agent_key == _agent_key(agent))
        if name:
            keys = keys.where(counts.name == name)
        if after:
            keys = keys.where(tuple_(*key_columns) > after)
        start = (counts.hour - counts.hour % step).label("start")
        steps = (
            select(start, func.min(counts.agent), *[func.sum(counts[column]) for column in Counts._fields])
            .where(counts.hour >= since, *[counts[column] == bindparam(column) for column in _KEY])
            .group_by(start)
            .order_by(start)
        )
        with self._database.reading() as transaction:
            found = {tuple(key): transaction.rows(steps, **key._asdict()) for key in transaction.rows(keys)}
        return [
            Series(key, rows[-1][1], {start: Counts(*totals) for start, _, *totals in rows})
            for key, rows in found.items()
        ]


def _agent_key(agent: str) -> str:
    return agent.casefold() or UNNAMED


def _one_label(label: Label, count: int) -> list[int]:
    return [count if label == each else 0 for each in _LABELS]


def _add_statement(transaction: Transaction) -> Executable:
    insert = transaction.upsert(SCORE_COUNTS)
    sums = {column: SCORE_COUNTS.c[column] + insert.excluded[column] for column in Counts._fields}
    return insert.on_conflict_do_update(index_elements=[*_KEY, "hour"], set_=sums)
