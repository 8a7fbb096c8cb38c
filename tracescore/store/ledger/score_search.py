"""Finding recorded scores, a page at a time."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tracescore.store.ledger.conditions import all_of
from tracescore.store.ledger.score_counts import UNNAMED
from tracescore.store.ledger.table import Table


class RecordedScore(NamedTuple):
    id: int
    scored_at: float
    trace_id: str
    span_id: str
    agent: str
    name: str
    version: str
    label: str
    value: float
    reason: str | None
    work_item_id: str
    explanation: str
    details: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class FailureFilter:
    labels: Sequence[str]
    since: float | None = None
    agent: str | None = None
    name: str | None = None
    version: str | None = None
    reason: str | None = None


_SELECT = f"SELECT {', '.join(RecordedScore._fields)} FROM scores"


class ScoreSearch(Table):
    def is_empty(self) -> bool:
        with self._database.reading() as transaction:
            return not transaction.rows("SELECT 1 FROM scores LIMIT 1")

    def failures(self, wanted: FailureFilter, before: tuple[float, int] | None, limit: int) -> list[RecordedScore]:
        """Scores other than passes, newest first. `before` is the time and id of the last one seen."""
        agent, unnamed = wanted.agent, (wanted.agent or "").casefold() == UNNAMED
        where, values = all_of(
            {
                "scored_at >= ?": [wanted.since] if wanted.since else None,
                "(scored_at, id) < (?, ?)": before,
                "name = ?": wanted.name and [wanted.name],
                "version = ?": wanted.version and [wanted.version],
                "reason = ?": wanted.reason and [wanted.reason],
                f"label IN ({', '.join('?' * len(wanted.labels))})": wanted.labels,
                "lower(agent) = lower(?)": [agent] if agent and not unnamed else None,
                "lower(agent) IN ('', ?)": [UNNAMED] if unnamed else None,
            }
        )
        # The inner query is answered by the index `scores_not_passed` alone, however few rows match.
        newest = "ORDER BY scored_at DESC, id DESC"
        ids = f"SELECT id FROM scores WHERE label <> 'pass' AND {where} {newest} LIMIT ?"
        return self._read(f"{_SELECT} WHERE id IN ({ids}) {newest}", *values, limit)

    def of_trace(self, trace_id: str, after: tuple[str, str, str] | None, limit: int) -> list[RecordedScore]:
        """In the order of span id, name and version, which `after` gives for the last one seen."""
        where, values = all_of({"trace_id = ?": [trace_id], "(span_id, name, version) > (?, ?, ?)": after})
        return self._read(f"{_SELECT} WHERE {where} ORDER BY span_id, name, version LIMIT ?", *values, limit)

    def of_run(self, trace_id: str, span_id: str) -> list[RecordedScore]:
        return self._read(f"{_SELECT} WHERE trace_id = ? AND span_id = ? ORDER BY name, version", trace_id, span_id)

    def _read(self, query: str, *values: object) -> list[RecordedScore]:
        with self._database.reading() as transaction:
            rows = transaction.rows(query, *values)
        return [RecordedScore._make([*columns, json.loads(details or "{}")]) for *columns, details in rows]
