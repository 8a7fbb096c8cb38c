"""The replicas that share a ledger: which are alive, which one leads, and whose each piece of work is."""

import json
import secrets
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tracescore.common.clock import Clock
from tracescore.store.database import Database

CHECK_IN_SECONDS = 2.0
LEASE_SECONDS = 20.0
"""A replica that has not checked in for this long loses its claims, and the lead if it had it."""
FORGET_SECONDS = 600.0


class Report(NamedTuple):
    """What a replica tells the others about itself. It is stored by position: new fields go last."""

    host: str = ""
    open_traces: int = 0
    waiting_traces: int = 0
    buffer_bytes: int = 0
    buffer_limit_bytes: int = 0
    scoring_lag: float = 0.0
    runs_without_manifest: int = 0
    failing_destinations: Sequence[str] = ()
    partitions: int | None = None
    kafka_lag: float | None = None
    replay_seconds: float = 0.0
    """How far back another replica would start reading if this one ended now."""


class Fleet(Protocol):
    name: str
    leads: bool
    """True on one replica, which does what must be done only once."""
    available: str
    """An SQL condition: the row of `outbox` or `jobs` is not claimed by another live replica."""

    def claim(self, table: str, ids: Sequence[int]) -> Sequence[int]:
        """Returns those that are now this replica's."""

    def release(self, table: str, ids: Sequence[int]) -> None: ...

    def check_in(self, report: Report) -> None:
        """Renew this replica's lease. Call it every `CHECK_IN_SECONDS`."""

    def leave(self) -> None: ...

    def reports(self, *, departed: bool = False) -> dict[str, Report]:
        """The last report of each live replica, by name. With `departed`, of those that went lately too."""


class Alone:
    """The only process on its ledger, so all the work is its own, at once after a crash too."""

    name, leads, available = "", True, "TRUE"

    def claim(self, table: str, ids: Sequence[int]) -> Sequence[int]:
        return ids

    def release(self, table: str, ids: Sequence[int]) -> None:
        pass

    def check_in(self, report: Report) -> None:
        pass

    def leave(self) -> None:
        pass

    def reports(self, *, departed: bool = False) -> dict[str, Report]:
        return {}


class Replica:
    """One of several. A claim lasts as long as its replica's lease, and the longest-serving replica leads."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self.name, self.leads = secrets.token_hex(8), False
        self.available = (
            "(claimed_by IS NULL OR claimed_by NOT IN"
            f" (SELECT name FROM replicas WHERE alive = 1 AND name <> '{self.name}'))"
        )
        self._checked_in = clock.monotonic()
        self._silence: dict[tuple[str, int], float] = {}
        """By replica and beat, for how long that beat has been its latest."""

    def claim(self, table: str, ids: Sequence[int]) -> Sequence[int]:
        statement = f"UPDATE {table} SET claimed_by = '{self.name}' WHERE id IN ({{}}) AND {self.available}"
        with self._database.writing() as transaction:
            return [row_id for (row_id,) in transaction.rows_among(f"{statement} RETURNING id", ids)]

    def release(self, table: str, ids: Sequence[int]) -> None:
        statement = f"UPDATE {table} SET claimed_by = NULL WHERE id IN ({{}}) AND claimed_by = '{self.name}'"
        with self._database.writing() as transaction:
            transaction.rows_among(statement, ids)

    def check_in(self, report: Report) -> None:
        with self._database.writing() as transaction:
            # One that was given up for dead comes back as the newest, so the lead does not move twice.
            transaction.execute("DELETE FROM replicas WHERE name = ? AND alive = 0", self.name)
            transaction.execute(
                "INSERT INTO replicas (name, alive, beat, report) VALUES (?, 1, 0, ?)"
                " ON CONFLICT (name) DO UPDATE SET beat = replicas.beat + 1, report = excluded.report",
                self.name,
                json.dumps(report),
            )
            rows = transaction.rows("SELECT name, beat, alive FROM replicas ORDER BY id")
        self.leads = next((name for name, _, alive in rows if alive), None) == self.name
        self._end_leases(rows)

    def leave(self) -> None:
        self.leads = False
        with self._database.writing() as transaction:
            transaction.execute("UPDATE replicas SET alive = 0 WHERE name = ?", self.name)

    def reports(self, *, departed: bool = False) -> dict[str, Report]:
        with self._database.reading() as transaction:
            rows = transaction.rows("SELECT name, report, alive FROM replicas ORDER BY id")
        known = len(Report._fields)
        return {name: Report(*json.loads(report)[:known]) for name, report, alive in rows if alive or departed}

    def _end_leases(self, rows: Sequence[tuple[str, int, int]]) -> None:
        """Silence is timed here, so clocks need not agree, and only while this replica could itself check in."""
        now = self._clock.monotonic()
        watched, self._checked_in = min(now - self._checked_in, 2 * CHECK_IN_SECONDS), now
        self._silence = {(name, beat): self._silence.get((name, beat), -watched) + watched for name, beat, _ in rows}
        for name, beat, alive in rows:
            if self._silence[name, beat] >= (LEASE_SECONDS if alive else FORGET_SECONDS):
                change = "UPDATE replicas SET alive = 0" if alive else "DELETE FROM replicas"
                with self._database.writing() as transaction:
                    transaction.execute(f"{change} WHERE name = ? AND beat = ?", name, beat)
