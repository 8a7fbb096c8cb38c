"""Measurements that wait for a worker process or a judge. Each holds its own copy of the run and of the rules."""

from collections.abc import Sequence
from typing import NamedTuple

from tracescore.store.database import Transaction
from tracescore.store.ledger.table import WorkTable


class NewJob(NamedTuple):
    key: tuple[str, str, str, str]
    """That of the score which it will give."""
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


class Jobs(WorkTable):
    def add(self, transaction: Transaction, jobs: Sequence[NewJob], now: float) -> None:
        """Leaves out those that are queued or scored already, as when a commit is repeated."""
        transaction.execute_each(
            "INSERT INTO jobs (trace_id, span_id, name, version, queue, created_at, size, definition, run)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [(*job.key, job.queue, now, len(job.run), job.definition, job.run) for job in jobs],
        )
        # Checked after the insert, which has waited for any replica that was just finishing the same job.
        transaction.rows_among(
            "DELETE FROM jobs WHERE trace_id IN ({}) AND EXISTS (SELECT 1 FROM scores s WHERE s.trace_id ="
            " jobs.trace_id AND s.span_id = jobs.span_id AND s.name = jobs.name AND s.version = jobs.version)",
            list({job.key[0] for job in jobs}),
        )

    def remove(self, transaction: Transaction, job_ids: Sequence[int]) -> None:
        transaction.rows_among("DELETE FROM jobs WHERE id IN ({})", job_ids)

    def queues(self) -> dict[str, QueueState]:
        with self._database.reading() as transaction:
            rows = transaction.rows("SELECT queue, count(*), sum(size), min(created_at) FROM jobs GROUP BY queue")
        return {queue: QueueState(*state) for queue, *state in rows}

    def oldest(self, queue: str, limit: int) -> list[Job]:
        """Of those that no other replica is working on."""
        query = f"SELECT id, queue, created_at, definition FROM jobs WHERE queue = ? AND {self._fleet.available}"
        with self._database.reading() as transaction:
            return [Job(*row) for row in transaction.rows(f"{query} ORDER BY id LIMIT ?", queue, limit)]

    def claim(self, job: Job) -> bool:
        return bool(self._fleet.claim("jobs", [job.id]))

    def run_of(self, job: Job) -> bytes | None:
        """None if another replica has finished the job."""
        with self._database.reading() as transaction:
            rows = transaction.rows("SELECT run FROM jobs WHERE id = ?", job.id)
        return rows[0][0] if rows else None
