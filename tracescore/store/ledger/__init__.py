"""The ledger: scores, the memory of closed runs, and the work that follows from them, in one database.

Sharing a database lets a run's scores, its deliveries and the fact that it is closed commit together or not at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import SecretStr

from tracescore.common.clock import Clock
from tracescore.common.errors import UserError
from tracescore.core.score import RunKey, Score
from tracescore.core.trace_memory import TraceMemory
from tracescore.store import sqlite
from tracescore.store.database import Database
from tracescore.store.ledger.closed_traces import CLOSED_RUN_SECONDS, ClosedTraces
from tracescore.store.ledger.digests import Digests
from tracescore.store.ledger.fleet import Alone, Fleet, Replica
from tracescore.store.ledger.jobs import Jobs, NewJob
from tracescore.store.ledger.judge_usage import JudgeUsage
from tracescore.store.ledger.kept_runs import KeptRun, KeptRuns
from tracescore.store.ledger.migrations import MIGRATIONS
from tracescore.store.ledger.outbox import Outbox
from tracescore.store.ledger.scores import Scores

FILE_NAME = "ledger.db"

Place = Path | SecretStr
"""A data folder, or the URL of a PostgreSQL database."""


@dataclass
class Entry:
    """What is committed in one step."""

    scores: list[Score] = field(default_factory=list)
    memories: dict[bytes, TraceMemory] = field(default_factory=dict)
    kept: list[KeptRun] = field(default_factory=list)
    jobs: list[NewJob] = field(default_factory=list)
    finished_jobs: list[int] = field(default_factory=list)
    late_spans: dict[RunKey, int] = field(default_factory=dict)
    """How many new spans came for each run after it had closed."""


class Committed(NamedTuple):
    """What a commit changed."""

    scores: list[Score]
    """Those that were new. Only they are queued for delivery."""
    newly_late_runs: int = 0
    """How many scored runs went from having no late spans to having some."""


class Ledger:
    def __init__(self, place: Place, clock: Clock, remember_closed_for: float = CLOSED_RUN_SECONDS) -> None:
        self.database, self.fleet = _open(place, clock)
        self._clock = clock
        self.scores = Scores(self.database)
        self.closed_traces = ClosedTraces(self.database, remember_closed_for)
        self.outbox = Outbox(self.database, self.fleet)
        self.jobs = Jobs(self.database, self.fleet)
        self.kept_runs = KeptRuns(self.database)
        self.judge_usage = JudgeUsage(self.database)
        self.digests = Digests(self.database)

    @classmethod
    def existing(cls, place: Place, clock: Clock) -> Self:
        """For commands that read a service's ledger, which may be running."""
        if isinstance(place, Path) and not (place / FILE_NAME).is_file():
            raise UserError(f"{place} holds no ledger; give the service's --data-dir")
        return cls(place, clock)

    def commit(self, entry: Entry, destinations: Sequence[str]) -> Committed:
        now = self._clock.time()
        with self.database.writing() as transaction:
            self.closed_traces.add(transaction, entry.memories, now)
            self.kept_runs.add(transaction, entry.kept, now)
            self.jobs.add(transaction, entry.jobs, now)
            self.jobs.remove(transaction, entry.finished_jobs)
            # Last, since every replica adds to the same hourly counts and holds their locks from here to the commit.
            new = self.scores.add(transaction, entry.scores, now)
            self.outbox.add(transaction, destinations, new, now)
        return Committed(new)

    def close(self) -> None:
        self.database.close()


def _open(place: Place, clock: Clock) -> tuple[Database, Fleet]:
    if isinstance(place, Path):
        return sqlite.Database(place / FILE_NAME, MIGRATIONS), Alone()
    from tracescore.store import postgres  # It needs the `cluster` extra.

    database = postgres.Database(place, MIGRATIONS, clock)
    return database, Replica(database, clock)
