"""A SQLite file whose commits survive a power cut, with a schema version."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tracescore.core.errors import StorageError, UserError

Migration = Sequence[str]
"""The statements that take a schema to its next version. Released ones are never edited."""

_MAX_PARAMETERS = 990


class Transaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, query: str, *parameters: object) -> list[Any]:
        return self._connection.execute(query, parameters).fetchall()

    def execute(self, statement: str, *parameters: object) -> int:
        """Returns the number of rows changed."""
        return self._connection.execute(statement, parameters).rowcount

    def rows_among(self, query: str, values: Sequence[object]) -> list[Any]:
        """Run a query or statement that has `IN ({})`, for any number of values."""
        parts = (values[start : start + _MAX_PARAMETERS] for start in range(0, len(values), _MAX_PARAMETERS))
        return [row for part in parts for row in self.rows(query.format(",".join("?" * len(part))), *part)]

    def execute_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(statement, rows)


class Database:
    """Safe to share between threads, which take turns."""

    def __init__(self, path: Path, migrations: Sequence[Migration]) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._explained():
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=10)
            # Read before anything is written, so that a damaged or newer file is left as it is.
            version = self._version(len(migrations))
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "journal_size_limit = 67108864"):
                self._connection.execute(f"PRAGMA {pragma}")
        if version < len(migrations):
            self._migrate(migrations)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._transaction("BEGIN IMMEDIATE") as transaction:
            yield transaction

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._transaction("BEGIN") as transaction:
            yield transaction

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        with self._lock, self._explained():
            try:
                self._connection.execute(begin)
                yield Transaction(self._connection)
                self._connection.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.execute("ROLLBACK")

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        with self.writing() as transaction:
            for migration in migrations[self._version(len(migrations)) :]:
                for statement in migration:
                    transaction.execute(statement)
            transaction.execute(f"PRAGMA user_version = {len(migrations)}")

    def _version(self, newest: int) -> int:
        version: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > newest:
            raise UserError(
                f"{self.path} has schema version {version} and this release reads up to {newest}; upgrade it"
            )
        return version

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise UserError(
                    f"{self.path} is damaged ({error}) and has been left as it is; "
                    "restore it from a backup, or move it aside to start without it"
                ) from None
            if isinstance(error, sqlite3.OperationalError):
                raise StorageError(f"{self.path}: {error}") from None
            raise
