"""Scores counted by the hour, so that a trend never reads the scores themselves."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tracescore.core.score import Label, Score
from tracescore.store.database import Transaction
from tracescore.store.ledger.conditions import all_of
from tracescore.store.ledger.table import Table

HOUR = 3600
UNNAMED = "unknown"
_LABELS = (Label.PASS, Label.FAIL, Label.SKIP, Label.ERROR)

SeriesKey = tuple[str, str, str]
"""An agent's case-folded name, since manifests match without regard to case, then a score's name and version."""


class Counts(NamedTuple):
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0


class Series(NamedTuple):
    key: SeriesKey
    agent: str
    counts: dict[int, Counts]
    """By the start of each step that has scores, in order."""


class ScoreCounts(Table):
    def add(self, transaction: Transaction, scores: Sequence[Score], now: float) -> None:
        hour = int(now // HOUR * HOUR)
        tally = Counter((score.subject.agent, score.name, score.version, score.label) for score in scores)
        rows = [
            (_agent_key(agent), name, version, hour, agent or UNNAMED, *[count * (label == each) for each in _LABELS])
            for (agent, name, version, label), count in tally.items()
        ]
        # In the order of the key, so that two writers cannot deadlock.
        transaction.execute_each(_ADD, sorted(rows))

    def prune(self, before: float) -> int:
        return self._prune("score_counts", "hour", before - HOUR)

    def series(
        self, *, since: int, step: int, agent: str | None, name: str | None, after: SeriesKey | None, limit: int
    ) -> list[Series]:
        """Those with scores since then, in the order of their keys. `since` and `step` are whole hours."""
        conditions = {"hour >= ?": [since], "agent_key = ?": agent and [_agent_key(agent)], "name = ?": name and [name]}
        where, values = all_of(conditions | {"(agent_key, name, version) > (?, ?, ?)": after})
        query = f"SELECT DISTINCT agent_key, name, version FROM score_counts WHERE {where} ORDER BY 1, 2, 3 LIMIT ?"
        with self._database.reading() as transaction:
            keys = transaction.rows(query, *values, limit)
            steps = {key: transaction.rows(_STEPS, step, *key, since) for key in keys}
        return [
            Series(key, rows[-1][1], {start: Counts(*counts) for start, _, *counts in rows})
            for key, rows in steps.items()
        ]


def _agent_key(agent: str) -> str:
    return agent.casefold() or UNNAMED


_ADD = """
    INSERT INTO score_counts (agent_key, name, version, hour, agent, passed, failed, skipped, errors)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (agent_key, name, version, hour) DO UPDATE SET
        passed = score_counts.passed + excluded.passed, failed = score_counts.failed + excluded.failed,
        skipped = score_counts.skipped + excluded.skipped, errors = score_counts.errors + excluded.errors
"""
_STEPS = """
    SELECT hour - hour % ?, min(agent), sum(passed), sum(failed), sum(skipped), sum(errors) FROM score_counts
    WHERE agent_key = ? AND name = ? AND version = ? AND hour >= ? GROUP BY 1 ORDER BY 1
"""
