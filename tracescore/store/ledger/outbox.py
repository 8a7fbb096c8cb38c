"""Scores on their way out. A row is a batch: some scores for one destination, deleted once it has taken them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracescore.common.text import storable
from tracescore.core.score import Score, pack_scores, unpack_scores
from tracescore.store.database import Transaction
from tracescore.store.ledger.table import WorkTable

MAX_BATCH_SCORES = 512
MAX_POSTPONEMENT = 600.0
MAX_REFUSAL = 600
"""Characters. A refusal is indexed, and PostgreSQL limits the size of an index entry."""


class ScoreBatch(NamedTuple):
    scores: list[Score]
    created_at: float
    due_at: float = 0.0
    waiting_since: float | None = None
    """When the destination first said that it does not have these scores' traces yet."""
    refusal: str | None = None
    """Why the destination refused them for good. They stay until they are sent again or expire."""


class Backlog(NamedTuple):
    pending: int = 0
    refused: int = 0
    oldest_pending: float | None = None


class Outbox(WorkTable):
    def add(self, transaction: Transaction, destinations: Sequence[str], scores: Sequence[Score], now: float) -> None:
        for start in range(0, len(scores), MAX_BATCH_SCORES):
            _insert(transaction, destinations, ScoreBatch(list(scores[start : start + MAX_BATCH_SCORES]), now))

    def due(self, destination: str, now: float) -> dict[int, ScoreBatch]:
        """Claim the oldest batches that are ready, holding at most `MAX_BATCH_SCORES` scores between them. By id."""
        query = f"SELECT id, {_BATCH_COLUMNS} FROM outbox WHERE id IN ({{}}) ORDER BY id"
        while ids := self._ready(destination, now):
            if claimed := self._fleet.claim("outbox", ids):
                with self._database.reading() as transaction:
                    rows = transaction.rows_among(query, claimed)
                return {row_id: ScoreBatch(unpack_scores(packed), *rest) for row_id, packed, *rest in rows}
        return {}

    def release(self, ids: Sequence[int]) -> None:
        """Let another replica try."""
        self._fleet.release("outbox", ids)

    def replace(self, destination: str, sent: Sequence[int], left_over: Sequence[ScoreBatch]) -> None:
        with self._database.writing() as transaction:
            transaction.rows_among("DELETE FROM outbox WHERE id IN ({})", sent)
            for batch in left_over:
                _insert(transaction, [destination], batch)

    def backlogs(self) -> dict[str, Backlog]:
        query = (
            "SELECT destination, sum(CASE WHEN refusal IS NULL THEN score_count ELSE 0 END),"
            " sum(CASE WHEN refusal IS NULL THEN 0 ELSE score_count END),"
            " min(CASE WHEN refusal IS NULL THEN created_at END) FROM outbox GROUP BY destination"
        )
        with self._database.reading() as transaction:
            return {destination: Backlog(*figures) for destination, *figures in transaction.rows(query)}

    def refused(self, destination: str) -> Iterator[ScoreBatch]:
        query = f"SELECT id, {_BATCH_COLUMNS} FROM outbox WHERE destination = ? AND refusal IS NOT NULL AND id > ?"
        last_id = 0
        while True:
            with self._database.reading() as transaction:
                rows = transaction.rows(f"{query} ORDER BY id LIMIT 100", destination, last_id)
            if not rows:
                return
            last_id = rows[-1][0]
            yield from (ScoreBatch(unpack_scores(packed), *rest) for _, packed, *rest in rows)

    def send_again(self, destination: str) -> int:
        """Queue what a destination refused. Returns the number of scores."""
        refused = "destination = ? AND refusal IS NOT NULL"
        with self._database.writing() as transaction:
            [(count,)] = transaction.rows(
                f"SELECT coalesce(sum(score_count), 0) FROM outbox WHERE {refused}", destination
            )
            transaction.execute(
                f"UPDATE outbox SET refusal = NULL, waiting_since = NULL, due_at = 0 WHERE {refused}", destination
            )
        return int(count)

    def expire(self, before: float) -> dict[str, int]:
        """Give up on old batches. Returns the number of scores by destination."""
        query = "SELECT destination, sum(score_count) FROM outbox WHERE created_at < ? GROUP BY destination"
        with self._database.writing() as transaction:
            if counts := dict(transaction.rows(query, before)):
                transaction.execute("DELETE FROM outbox WHERE created_at < ?", before)
        return counts

    def _ready(self, destination: str, now: float) -> list[int]:
        # A time that is too far ahead was written before the clock was set back.
        query = (
            "SELECT id, score_count FROM outbox WHERE destination = ? AND refusal IS NULL"
            f" AND (due_at <= ? OR due_at > ?) AND {self._fleet.available} ORDER BY id LIMIT ?"
        )
        ids, total = [], 0
        with self._database.reading() as transaction:
            for row_id, count in transaction.rows(query, destination, now, now + MAX_POSTPONEMENT, MAX_BATCH_SCORES):
                if (total := total + count) > MAX_BATCH_SCORES:
                    break
                ids.append(row_id)
        return ids


_BATCH_COLUMNS = "scores, created_at, due_at, waiting_since, refusal"


def _insert(transaction: Transaction, destinations: Sequence[str], batch: ScoreBatch) -> None:
    refusal = batch.refusal and storable(batch.refusal, MAX_REFUSAL)
    columns = (len(batch.scores), pack_scores(batch.scores), *batch._replace(refusal=refusal)[1:])
    transaction.execute_each(
        f"INSERT INTO outbox (destination, score_count, {_BATCH_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(destination, *columns) for destination in destinations],
    )
