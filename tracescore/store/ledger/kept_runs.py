"""Whole runs, kept for a while so that people can look at them and freeze them."""

from collections.abc import Sequence
from typing import NamedTuple

from tracescore.core.run import Run
from tracescore.core.run.packing import unpack_run
from tracescore.core.score import Subject
from tracescore.store.database import Transaction
from tracescore.store.ledger.table import PRUNE_STEP, Table


class KeptRun(NamedTuple):
    subject: Subject
    packed: bytes


class Wanted(NamedTuple):
    """Each part that is given must hold. `label` and `measurement` must hold of one score."""

    agent: str | None = None
    label: str | None = None
    measurement: str | None = None
    since: float | None = None
    until: float | None = None


class KeptRuns(Table):
    def add(self, transaction: Transaction, runs: Sequence[KeptRun], now: float) -> None:
        transaction.execute_each(
            "INSERT INTO kept_runs (trace_id, span_id, agent, kept_at, size, run) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            [(subject.trace_id, subject.span_id, subject.agent, now, len(packed), packed) for subject, packed in runs],
        )

    def get(self, trace_id: str, span_id: str) -> Run | None:
        with self._database.reading() as transaction:
            rows = transaction.rows("SELECT run FROM kept_runs WHERE trace_id = ? AND span_id = ?", trace_id, span_id)
        return unpack_run(rows[0][0]) if rows else None

    def find(self, wanted: Wanted) -> list[tuple[str, str]]:
        """Trace and span ids, oldest first."""
        tests = {
            "s.label = ?": wanted.label,
            "s.name = ?": wanted.measurement,
            "k.kept_at >= ?": wanted.since,
            "k.kept_at < ?": wanted.until,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        query = (
            "SELECT DISTINCT k.id, k.trace_id, k.span_id, k.agent FROM kept_runs k"
            " LEFT JOIN scores s ON s.trace_id = k.trace_id AND s.span_id = k.span_id"
            f" WHERE {' AND '.join(given) or 'TRUE'} ORDER BY k.id"
        )
        with self._database.reading() as transaction:
            rows = transaction.rows(query, *given.values())
        # Compared here, as manifests are: SQL folds the case of ASCII letters only.
        agent = wanted.agent and wanted.agent.casefold()
        return [(trace, span) for _, trace, span, name in rows if agent in (None, (name or "unknown").casefold())]

    def prune(self, before: float, max_bytes: int) -> int:
        """Delete some of the runs that are too old, or are the oldest past the limit."""
        with self._database.writing() as transaction:
            [(excess,)] = transaction.rows("SELECT coalesce(sum(size), 0) - ? FROM kept_runs", max_bytes)
            oldest = transaction.rows(f"SELECT id, kept_at, size FROM kept_runs ORDER BY kept_at LIMIT {PRUNE_STEP}")
            doomed = []
            for row_id, kept_at, size in oldest:
                if excess > 0 or kept_at < before:
                    doomed.append(row_id)
                    excess -= size
            transaction.rows_among("DELETE FROM kept_runs WHERE id IN ({})", doomed)
        return len(doomed)
