"""SQLAlchemy over a SQLite file. It is apart from `sqlite.py` so that the span buffer does not import SQLAlchemy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, Table
from sqlalchemy.dialects.sqlite import Insert, insert

from tracescore.store import sqlite
from tracescore.store.database import Transaction, engine_for


class SqliteTransaction(Transaction):
    def __init__(self, connection: Connection, direct: sqlite.Transaction) -> None:
        super().__init__(connection)
        self._direct = direct

    def upsert(self, table: Table) -> Insert:
        return insert(table)

    def bulk_insert(self, table: Table, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if rows:
            statement = f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            self._direct.execute_each(statement, rows)

    def bulk_select(self, columns: Sequence[str], key: Column[Any], values: Sequence[object]) -> list[Any]:
        query = f"SELECT {', '.join(columns)} FROM {key.table.name} WHERE {key.name} IN ({{}})"
        return self._direct.rows_among(query, values)

    def schema_version(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def lock_schema(self) -> None:
        """A writing transaction holds the whole file already."""

    def set_schema_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version}")


class SqliteDatabase:
    """A durable file whose caller migrates it. One that is newer than `newest_version` is refused."""

    def __init__(self, path: Path, newest_version: int) -> None:
        self._file = sqlite.Database(path, (), newest_version=newest_version)
        self._connection = engine_for("sqlite", lambda: self._file.connection).connect()

    @contextmanager
    def opening(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._file.writing() as direct:
            yield SqliteTransaction(self._connection, direct)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._file.reading() as direct:
            yield SqliteTransaction(self._connection, direct)

    def close(self) -> None:
        with self._file.lock:
            self._connection.close()
