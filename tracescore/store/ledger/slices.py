"""Slices: the runs of one agent that have the same value for every dimension."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, func, or_, select

from tracescore.core.dimensions import OTHER, UNKNOWN, Dimensions
from tracescore.store.database import Database, Transaction
from tracescore.store.ledger.schema import DIMENSION_VALUES, SLICES
from tracescore.store.ledger.table import TableStore

HOUR = 3600
UNNAMED = "unknown"
MAX_VALUES = 200
"""In use at once, for each dimension of each agent. Replicas that add some at the same moment can go a little over."""
IN_USE_SECONDS = 6 * HOUR
"""A value gives up its place after so long without a run."""
_MAX_REMEMBERED = 10_000


class Slice(NamedTuple):
    id: int
    """A hash, so that replicas agree on it without asking each other."""
    text: str
    """The dimensions as a JSON object with sorted keys."""
    dimensions: Dimensions


class Sighting(NamedTuple):
    """What a run's slice depends on."""

    hour: int
    agent: str
    dimensions: tuple[tuple[str, str], ...]


class Slices(TableStore):
    """Gives each new run its slice, and bounds the number of values that telemetry can create."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._recorded: dict[Sighting, Slice] = {}

    def assign(self, transaction: Transaction, sightings: Iterable[Sighting]) -> dict[Sighting, Slice]:
        """A value past the limit becomes `other`. Pass the result to `remember` once it is committed."""
        known = {sighting: self._recorded.get(sighting) for sighting in sightings}
        assigned = {sighting: found for sighting, found in known.items() if found}
        values, slices = _Values(transaction), dict[int, dict[str, Any]]()
        for sighting in sorted(known.keys() - assigned.keys()):
            hour, agent = sighting.hour, agent_key(sighting.agent)
            admitted = {name: values.admit(agent, name, value, hour) for name, value in sighting.dimensions}
            found = assigned[sighting] = stored_slice(agent, json.dumps(admitted, sort_keys=True))
            slices[found.id] = {"id": found.id, "agent_key": agent, "last_hour": hour, "dimensions": found.text}
        _note_last_hours(transaction, DIMENSION_VALUES, ["agent_key", "dimension", "value"], values.rows())
        _note_last_hours(transaction, SLICES, ["id"], [slices[key] for key in sorted(slices)])
        return assigned

    def remember(self, assigned: Mapping[Sighting, Slice]) -> None:
        """So that most commits read and write nothing here."""
        if len(self._recorded) > _MAX_REMEMBERED:
            self._recorded = {}
        self._recorded.update(assigned)

    def recent(self, since: float, limit: int) -> list[tuple[str, int, Dimensions]]:
        """The agent, last hour and dimensions of each, newest first."""
        query = select(*SLICES.c["agent_key", "last_hour", "dimensions"]).where(SLICES.c.last_hour > since - HOUR)
        with self._database.reading() as transaction:
            rows = transaction.rows(query.order_by(SLICES.c.last_hour.desc()).limit(limit))
        return [(agent, hour, json.loads(text)) for agent, hour, text in rows]

    def values(self, since: float, agent: str | None = None) -> dict[str, list[str]]:
        """For each dimension, up to `MAX_VALUES` of the values that runs have had since then, newest first."""
        values = DIMENSION_VALUES.c
        query = select(values.dimension, values.value).where(values.last_hour > since - HOUR)
        if agent:
            query = query.where(values.agent_key == agent_key(agent))
        query = query.group_by(values.dimension, values.value).order_by(func.max(values.last_hour).desc(), values.value)
        found: dict[str, list[str]] = {}
        with self._database.reading() as transaction:
            for dimension, value in transaction.rows(query):
                found.setdefault(dimension, []).append(value)
        return {dimension: found[dimension][:MAX_VALUES] for dimension in sorted(found)}

    def prune(self, before: float) -> int:
        return sum(self._prune(table, table.c.last_hour < before - HOUR) for table in (SLICES, DIMENSION_VALUES))


class _Values:
    """The values in use, as one transaction sees and changes them. It is given hours in order."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._last_hours: dict[tuple[str, str], dict[str, int]] = {}
        self._seen: dict[tuple[str, str, str], int] = {}

    def admit(self, agent: str, dimension: str, value: str, hour: int) -> str:
        if (in_use := self._last_hours.get((agent, dimension))) is None:
            in_use = self._last_hours[agent, dimension] = self._load(agent, dimension, hour)
        if value not in in_use and sum(last >= hour - IN_USE_SECONDS for last in in_use.values()) >= MAX_VALUES:
            value = OTHER
        in_use[value] = self._seen[agent, dimension, value] = max(hour, in_use.get(value, hour))
        return value

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"agent_key": agent, "dimension": dimension, "value": value, "last_hour": hour}
            for (agent, dimension, value), hour in sorted(self._seen.items())
        ]

    def _load(self, agent: str, dimension: str, hour: int) -> dict[str, int]:
        values = DIMENSION_VALUES.c
        query = select(values.value, values.last_hour).where(
            values.agent_key == agent, values.dimension == dimension, values.last_hour >= hour - IN_USE_SECONDS
        )
        return dict(self._transaction.rows(query))


def agent_key(agent: str) -> str:
    """Manifests match without regard to case."""
    return agent.casefold() or UNNAMED


@lru_cache(maxsize=4096)
def stored_slice(agent: str, text: str) -> Slice:
    digest = hashlib.blake2b(f"{text}{agent_key(agent)}".encode(), digest_size=8).digest()
    return Slice(int.from_bytes(digest, signed=True), text, json.loads(text))


def having(column: ColumnElement[Any], wanted: Dimensions) -> list[ColumnElement[bool]]:
    """The conditions that a column of JSON dimensions has these values."""
    text = func.coalesce(column, "")

    # A quote inside a value is escaped, so only a whole pair can match. LIKE would ignore case in SQLite.
    def holds(part: str) -> ColumnElement[bool]:
        return func.replace(text, part, "") != text

    def has(name: str, value: str) -> ColumnElement[bool]:
        pair = holds(f"{json.dumps(name)}: {json.dumps(value)}")
        return or_(pair, ~holds(f"{json.dumps(name)}: ")) if value == UNKNOWN else pair

    return [has(name, value) for name, value in wanted.items()]


def in_slices(column: ColumnElement[int], wanted: Dimensions, agent: str | None = None) -> ColumnElement[bool]:
    """The condition that a column names a slice with these values."""
    slices = SLICES.alias().c
    of_agent = [slices.agent_key == agent_key(agent)] if agent else []
    return column.in_(select(slices.id).where(*of_agent, *having(slices.dimensions, wanted)))


def _note_last_hours(transaction: Transaction, table: Table, key: list[str], rows: list[dict[str, Any]]) -> None:
    """The rows come in the order of their key, so that two writers cannot deadlock."""
    if rows:
        insert = transaction.upsert(table)
        hour = insert.excluded.last_hour
        later = insert.on_conflict_do_update(
            index_elements=key, set_={"last_hour": hour}, where=table.c.last_hour < hour
        )
        transaction.execute_each(later, rows)
