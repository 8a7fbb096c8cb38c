"""Scores, each recorded once."""

import json
from collections.abc import Sequence

from tracescore.core.score import Score
from tracescore.store.database import Database, Transaction
from tracescore.store.ledger.score_counts import ScoreCounts
from tracescore.store.ledger.table import Table


class Scores(Table):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.counts = ScoreCounts(database)

    def add(self, transaction: Transaction, scores: Sequence[Score], now: float) -> list[Score]:
        """Returns those whose key was not there yet."""
        new = {score.key: score for score in scores}
        query = "SELECT trace_id, span_id, name, version FROM scores WHERE trace_id IN ({})"
        for key in transaction.rows_among(query, list({key[0] for key in new})):
            new.pop(key, None)
        transaction.execute_each(
            "INSERT INTO scores (trace_id, span_id, name, version, scored_at, agent, label, value, reason,"
            " work_item_id, details, explanation) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(*key, now, *_columns(score)) for key, score in new.items()],
        )
        added = list(new.values())
        self.counts.add(transaction, added, now)
        return added

    def prune(self, before: float) -> int:
        return self._prune("scores", "scored_at", before) + self.counts.prune(before)


def _columns(score: Score) -> tuple[object, ...]:
    details = json.dumps(score.details) if score.details else None
    subject = score.subject
    return subject.agent, str(score.label), score.value, score.reason, subject.work_item_id, details, score.explanation
