"""What the ledger needs of a database. Statements are built with SQLAlchemy Core, which writes each one's SQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol

from sqlalchemy import (
    BindParameter,
    Column,
    Connection,
    CursorResult,
    Engine,
    Executable,
    NullPool,
    Table,
    bindparam,
    create_engine,
    event,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext

VALUES: BindParameter[Any] = bindparam("values", expanding=True)
"""Stands for the list in `column.in_(VALUES)`, which `Transaction.rows_among` fills."""

_MAX_PARAMETERS = 990


class Transaction(ABC):
    """Runs statements. Each database has a subclass for what the two do differently."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def rows(self, statement: Executable | str, **parameters: object) -> list[Any]:
        result = self._run(statement, parameters)
        return list(result.all()) if result.returns_rows else []

    def rows_among(self, statement: Executable, values: Sequence[object]) -> list[Any]:
        """Run a statement that has `in_(VALUES)`, for any number of values."""
        parts = (values[start : start + _MAX_PARAMETERS] for start in range(0, len(values), _MAX_PARAMETERS))
        return [row for part in parts for row in self.rows(statement, values=part)]

    def execute(self, statement: Executable | str, **parameters: object) -> int:
        """Returns the number of rows that an UPDATE or a DELETE changed."""
        return self._run(statement, parameters).rowcount

    def execute_each(self, statement: Executable, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            self.connection.execute(statement, rows)

    def _run(self, statement: Executable | str, parameters: Mapping[str, object]) -> CursorResult[Any]:
        return self.connection.execute(text(statement) if isinstance(statement, str) else statement, parameters)

    @abstractmethod
    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""

    @abstractmethod
    def bulk_insert(self, table: Table, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        """Insert through the driver, for the rows that every run adds.

        This and `bulk_select` are the only hand-written SQL in a commit. See `benchmarks/ledger.py inserts`.
        """

    @abstractmethod
    def bulk_select(self, columns: Sequence[str], key: Column[Any], values: Sequence[object]) -> list[Any]:
        """Read the rows whose `key` is one of `values`, through the driver. Core spends time on each value."""

    @abstractmethod
    def schema_version(self) -> int:
        """0 if the database is empty."""

    @abstractmethod
    def lock_schema(self) -> None:
        """Wait for any other process that is migrating, and keep others waiting until this transaction ends."""

    @abstractmethod
    def set_schema_version(self, version: int) -> None: ...


class Database(Protocol):
    """Safe to share between threads, which take turns.

    After a StorageError the transaction may or may not have been committed, so each must be safe to repeat.
    """

    def opening(self) -> AbstractContextManager[None]:
        """Surrounds the first transactions. A failure there leaves nothing open, and is explained to the user."""

    def writing(self) -> AbstractContextManager[Transaction]: ...

    def reading(self) -> AbstractContextManager[Transaction]: ...

    def close(self) -> None: ...


def engine_for(dialect: str, connect: Callable[[], Any], **options: object) -> Engine:
    """An engine that leaves connections and transactions to its caller, and raises the driver's own errors."""
    engine = create_engine(
        f"{dialect}://", creator=connect, poolclass=NullPool, isolation_level="AUTOCOMMIT", **options
    )
    event.listen(engine, "handle_error", _raise_driver_error)
    return engine


def _raise_driver_error(context: ExceptionContext) -> NoReturn:
    # SQLAlchemy's own errors quote the parameters, which can hold a run's content.
    raise context.original_exception from None
