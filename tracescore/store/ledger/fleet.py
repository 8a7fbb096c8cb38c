"""The replicas that share a ledger: which are alive, which one leads, and whose each piece of work is."""

import json
import secrets
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from sqlalchemy import ColumnElement, Table, or_, select, true

from tracescore.common.clock import Clock
from tracescore.store.database import VALUES, Database
from tracescore.store.ledger.schema import REPLICAS

CHECK_IN_SECONDS = 2.0
LEASE_SECONDS = 20.0
"""A replica that has not checked in for this long loses its claims, and the lead if it had it."""
HANDOVER_SECONDS = 60.0
"""How long a replica that went silent is taken to hold spans that no other has started to read."""
FORGET_SECONDS = 600.0
_LEFT = -1


class ReplicaStatus(NamedTuple):
    """What a replica tells the others about itself. It is stored by position: new fields go last, with a default."""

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
    traces_without_dialect: Sequence[tuple[str, int]] = ()
    """Instrumentation scopes that seem to record an agent and are not read, each with its number of traces."""
    destination_errors: Sequence[tuple[str, str]] = ()
    """Why each of `failing_destinations` fails."""
    misjudged_anchors: Sequence[tuple[str, int]] = ()
    """Case-folded agent names, each with how many of its anchors got a wrong verdict in their last check."""


class Fleet(Protocol):
    """One process's view of all the processes on its ledger."""

    name: str
    leads: bool
    """True on one replica, which does what must be done only once."""
    lag: float
    """How many seconds the replica that is furthest behind the traffic was behind, at the last check-in."""

    def available(self, table: Table) -> ColumnElement[bool]:
        """The condition that a row of work is not claimed by another live replica."""

    def claim(self, table: Table, ids: Sequence[int]) -> Sequence[int]:
        """Returns those that are now this replica's."""

    def release(self, table: Table, ids: Sequence[int]) -> None: ...

    def check_in(self, report: ReplicaStatus) -> None:
        """Renew this replica's lease. Call it every `CHECK_IN_SECONDS`."""

    def leave(self) -> None: ...

    def reports(self, *, departed: bool = False) -> dict[str, ReplicaStatus]:
        """The last report of each live replica, by name. With `departed`, of those that went lately too."""


class SingleProcess:
    """The only process on its ledger, so all the work is its own, at once after a crash too."""

    name, leads, lag = "", True, 0.0

    def available(self, table: Table) -> ColumnElement[bool]:
        return true()

    def claim(self, table: Table, ids: Sequence[int]) -> Sequence[int]:
        return ids

    def release(self, table: Table, ids: Sequence[int]) -> None:
        pass

    def check_in(self, report: ReplicaStatus) -> None:
        self.lag = report.scoring_lag

    def leave(self) -> None:
        pass

    def reports(self, *, departed: bool = False) -> dict[str, ReplicaStatus]:
        return {}


class Replica:
    """One of several. A claim lasts as long as its replica's lease, and the longest-serving replica leads."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self.name, self.leads, self.lag = secrets.token_hex(8), False, 0.0
        self._checked_in = clock.monotonic()
        self._silence: dict[tuple[str, int], float] = {}
        """For how many seconds each replica's heartbeat counter has stood still, by its name and that counter."""

    def available(self, table: Table) -> ColumnElement[bool]:
        others = select(REPLICAS.c.name).where(REPLICAS.c.alive == 1, REPLICAS.c.name != self.name)
        return or_(table.c.claimed_by.is_(None), table.c.claimed_by.not_in(others))

    def claim(self, table: Table, ids: Sequence[int]) -> Sequence[int]:
        claim = table.update().where(table.c.id.in_(VALUES), self.available(table)).values(claimed_by=self.name)
        with self._database.writing() as transaction:
            return [row_id for (row_id,) in transaction.rows_among(claim.returning(table.c.id), ids)]

    def release(self, table: Table, ids: Sequence[int]) -> None:
        mine = table.update().where(table.c.id.in_(VALUES), table.c.claimed_by == self.name)
        with self._database.writing() as transaction:
            transaction.rows_among(mine.values(claimed_by=None), ids)

    def check_in(self, report: ReplicaStatus) -> None:
        columns, packed = REPLICAS.c, json.dumps(report)
        with self._database.writing() as transaction:
            # One that was given up for dead comes back as the newest, so the lead does not move twice.
            transaction.execute(REPLICAS.delete().where(columns.name == self.name, columns.alive == 0))
            transaction.execute(
                transaction.upsert(REPLICAS)
                .values(name=self.name, alive=1, beat=0, report=packed)
                .on_conflict_do_update(index_elements=["name"], set_={"beat": columns.beat + 1, "report": packed})
            )
            rows = transaction.rows(select(*columns["name", "beat", "alive", "report"]).order_by(columns.id))
        self.leads = next((name for name, _, alive, _ in rows if alive), None) == self.name
        self._end_leases([row[:3] for row in rows])
        self.lag = max(self._lag_of(name, beat, _unpack(report)) for name, beat, _, report in rows)

    def leave(self) -> None:
        self.leads = False
        with self._database.writing() as transaction:
            transaction.execute(REPLICAS.update().where(REPLICAS.c.name == self.name).values(alive=0, beat=_LEFT))

    def reports(self, *, departed: bool = False) -> dict[str, ReplicaStatus]:
        columns = REPLICAS.c
        with self._database.reading() as transaction:
            rows = transaction.rows(select(columns.name, columns.report, columns.alive).order_by(columns.id))
        return {name: _unpack(report) for name, report, alive in rows if alive or departed}

    def _lag_of(self, name: str, beat: int, report: ReplicaStatus) -> float:
        silence = self._silence[name, beat]
        if beat == _LEFT or silence >= HANDOVER_SECONDS:
            return 0.0
        return (report.kafka_lag or 0) + report.scoring_lag + silence

    def _end_leases(self, rows: Sequence[tuple[str, int, int]]) -> None:
        """Silence is timed here, so clocks need not agree, and only while this replica could itself check in."""
        now = self._clock.monotonic()
        watched, self._checked_in = min(now - self._checked_in, 2 * CHECK_IN_SECONDS), now
        self._silence = {(name, beat): self._silence.get((name, beat), -watched) + watched for name, beat, _ in rows}
        for name, beat, alive in rows:
            if self._silence[name, beat] >= (LEASE_SECONDS if alive else FORGET_SECONDS):
                change = REPLICAS.update().values(alive=0) if alive else REPLICAS.delete()
                with self._database.writing() as transaction:
                    transaction.execute(change.where(REPLICAS.c.name == name, REPLICAS.c.beat == beat))


def _unpack(report: str) -> ReplicaStatus:
    return ReplicaStatus(*json.loads(report)[: len(ReplicaStatus._fields)])
