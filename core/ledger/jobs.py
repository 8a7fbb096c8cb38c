"""Measurements that wait for a worker process or a judge. Each holds its own copy of the run and of the rules."""

from collections.abc import Sequence
from typing import NamedTuple

from tracescore.core.ledger.table import Table
from tracescore.core.sqlite import Transaction


class NewJob(NamedTuple):
    queue: str
    definition: str
    run: bytes


class Job(NamedTuple):
    id: int
    queue: str
    created_at: float
    definition: str


class QueueState(NamedTuple):
    jobs: int = 0
    size: int = 0
    oldest: float | None = None


class Jobs(Table):
    def add(self, transaction: Transaction, jobs: Sequence[NewJob], now: float) -> None:
        transaction.execute_each(
            "INSERT INTO jobs (queue, created_at, size, definition, run) VALUES (?, ?, ?, ?, ?)",
            [(job.queue, now, len(job.run), job.definition, job.run) for job in jobs],
        )

    def remove(self, transaction: Transaction, job_ids: Sequence[int]) -> None:
        transaction.rows_among("DELETE FROM jobs WHERE id IN ({})", job_ids)

    def queues(self) -> dict[str, QueueState]:
        with self._database.reading() as transaction:
            rows = transaction.rows("SELECT queue, count(*), sum(size), min(created_at) FROM jobs GROUP BY queue")
        return {queue: QueueState(*state) for queue, *state in rows}

    def oldest(self, queue: str, limit: int) -> list[Job]:
        query = "SELECT id, queue, created_at, definition FROM jobs WHERE queue = ? ORDER BY id LIMIT ?"
        with self._database.reading() as transaction:
            return [Job(*row) for row in transaction.rows(query, queue, limit)]

    def run_of(self, job: Job) -> bytes:
        with self._database.reading() as transaction:
            packed: bytes = transaction.rows("SELECT run FROM jobs WHERE id = ?", job.id)[0][0]
        return packed
