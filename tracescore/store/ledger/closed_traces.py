"""The memory of closed runs, by which a repeated or late span is known."""

from collections.abc import Mapping, Sequence

from tracescore.core.trace_memory import TraceMemory
from tracescore.store.database import Database, Transaction
from tracescore.store.ledger.table import Table

CLOSED_RUN_SECONDS = 24 * 3600.0
PLAIN_TRAFFIC_SECONDS = 2 * 3600


class ClosedTraces(Table):
    def __init__(self, database: Database, seconds: float) -> None:
        super().__init__(database)
        self._seconds, self._plain_seconds = seconds, min(seconds, PLAIN_TRAFFIC_SECONDS)

    def add(self, transaction: Transaction, memories: Mapping[bytes, TraceMemory], now: float) -> None:
        """Each row adds to what is remembered of its trace."""
        transaction.execute_each(
            "INSERT INTO closed_traces (trace_id, expires_at, memory) VALUES (?, ?, ?)",
            [
                (trace_id, now + (self._seconds if memory.closed else self._plain_seconds), memory.pack())
                for trace_id, memory in memories.items()
            ],
        )

    def recall(self, trace_ids: Sequence[bytes]) -> dict[bytes, TraceMemory]:
        with self._database.reading() as transaction:
            rows = transaction.rows_among(
                "SELECT trace_id, memory FROM closed_traces WHERE trace_id IN ({})", trace_ids
            )
        memories: dict[bytes, TraceMemory] = {}
        for trace_id, packed in rows:
            memories.setdefault(trace_id, TraceMemory()).update(TraceMemory.unpack(packed))
        return memories

    def prune(self, now: float) -> int:
        return self._prune("closed_traces", "expires_at", now)
