"""Finding runs by an id that someone has pasted, and what they still wait for."""

from typing import NamedTuple

from sqlalchemy import func, or_, select

from tracescore.store.ledger.schema import JOBS, RUNS
from tracescore.store.ledger.table import TableStore

TRACE_DIGITS = 32
SHORTEST_PREFIX = 6


class FoundTrace(NamedTuple):
    trace_id: str
    agent: str
    counted_at: float


class QueuedScore(NamedTuple):
    """A measurement of a run that waits for a judge or a Python scorer."""

    trace_id: str
    span_id: str
    name: str
    version: str
    queue: str
    created_at: float


class RunSearch(TableStore):
    """The page's queries of runs."""

    def traces(self, digits: str, limit: int) -> list[FoundTrace]:
        """Those whose id starts with these hexadecimal digits, or is these with its leading zeros put back."""
        trace_id = RUNS.c.trace_id
        matches = [trace_id == digits.zfill(TRACE_DIGITS)]
        if len(digits) >= SHORTEST_PREFIX:
            # PostgreSQL refuses the COLLATE that SQLAlchemy writes into a BETWEEN.
            matches.append((trace_id >= digits) & (trace_id <= digits.ljust(TRACE_DIGITS, "f")))
        query = select(trace_id, func.min(RUNS.c.agent), func.min(RUNS.c.counted_at)).where(or_(*matches))
        with self._database.reading() as transaction:
            rows = transaction.rows(query.group_by(trace_id).order_by(trace_id).limit(limit))
        return [FoundTrace(*row) for row in rows]

    def queued(self, trace_id: str, limit: int, span_id: str | None = None) -> list[QueuedScore]:
        """Of one run, or of the whole trace."""
        jobs = JOBS.c
        query = select(*jobs[QueuedScore._fields]).where(jobs.trace_id == trace_id)
        if span_id is not None:
            query = query.where(jobs.span_id == span_id)
        with self._database.reading() as transaction:
            rows = transaction.rows(query.order_by(jobs.span_id, jobs.name, jobs.version).limit(limit))
        return [QueuedScore(*row) for row in rows]
