"""A PostgreSQL database that several replicas share. Importing this needs the `cluster` extra."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import IntLoader
from pydantic import SecretStr
from sqlalchemy import BigInteger, Column, Connection, MetaData, Table, func, inspect, select
from sqlalchemy.dialects.postgresql import Insert, insert

from tracescore.common.clock import Clock
from tracescore.common.errors import StorageError, UserError
from tracescore.store.database import Transaction, engine_for

RECONNECT_SECONDS = 0.5

# Without these, a server that vanishes without closing its connections would be waited for for many minutes.
_DEFAULTS: dict[str, Any] = {
    "application_name": "tracescore",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# A replica that freezes in the middle of a commit must not keep the others waiting for its locks.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'"
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_MIGRATION_LOCK = int.from_bytes(b"tracesco")
_SCHEMA_VERSIONS = Table(
    "schema_versions", MetaData(), Column("version", BigInteger, primary_key=True, autoincrement=False)
)
# Supabase's pooler reports the loss of its own connection to the server as an internal error, SQLSTATE XX000.
_CONNECTION_LOST = (psycopg.OperationalError, errors.InternalError_)
# Worth retrying. That includes a key that another replica wrote first, and a primary that has become a standby.
_TRANSIENT = (
    *_CONNECTION_LOST,
    errors.UniqueViolation,
    errors.ReadOnlySqlTransaction,
    errors.IdleInTransactionSessionTimeout,
)


class PostgresTransaction(Transaction):
    def upsert(self, table: Table) -> Insert:
        return insert(table)

    def bulk_insert(self, table: Table, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if rows:
            # Both ends spend far less on a row that is copied than on a statement.
            cursor = self.connection.connection.cursor()
            with cursor.copy(f"COPY {table.name} ({', '.join(columns)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def bulk_select(self, columns: Sequence[str], key: Column[Any], values: Sequence[object]) -> list[Any]:
        if not values:
            return []
        cursor = self.connection.connection.cursor()
        cursor.execute(f"SELECT {', '.join(columns)} FROM {key.table.name} WHERE {key.name} = ANY(%s)", [list(values)])
        return list(cursor.fetchall())

    def schema_version(self) -> int:
        if not inspect(self.connection).has_table(_SCHEMA_VERSIONS.name):
            return 0
        return self.rows(select(func.max(_SCHEMA_VERSIONS.c.version)))[0][0] or 0

    def lock_schema(self) -> None:
        # Limits that suit the server's other clients would end a long migration, on every start.
        self.execute("SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
        self.rows(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))

    def set_schema_version(self, version: int) -> None:
        _SCHEMA_VERSIONS.create(self.connection, checkfirst=True)
        self.execute(insert(_SCHEMA_VERSIONS).values(version=version))


class PostgresDatabase:
    """One connection, made again whenever it is lost."""

    def __init__(self, url: SecretStr, clock: Clock) -> None:
        self._parameters, self._clock = _DEFAULTS | _parse(url), clock
        self._lock = threading.Lock()
        self._engine = engine_for(
            "postgresql+psycopg", self._connect, use_native_hstore=False, pool_reset_on_return=None
        )
        self._connection: Connection | None = None
        self._failure, self._failed_at = "", -math.inf

    @contextmanager
    def opening(self) -> Iterator[None]:
        try:
            yield
        except (StorageError, errors.InsufficientPrivilege, errors.DuplicateTable, errors.InvalidSchemaName) as error:
            raise UserError(f"cannot use the database that database_url names: {_first_line(error)}") from None

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._transaction(_WRITE) as transaction:
            yield transaction

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._transaction(_READ) as transaction:
            yield transaction

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        with self._lock:
            try:
                connection = self._begin(begin)
                yield PostgresTransaction(connection)
                connection.exec_driver_sql("COMMIT")
            except BaseException as error:
                # This rolls back, and after a failover the next connection finds the new primary.
                self._disconnect()
                if isinstance(error, _TRANSIENT):
                    raise StorageError(f"PostgreSQL: {_first_line(error)}") from None
                raise

    def _begin(self, begin: str) -> Connection:
        if self._connection:
            # A connection that was lost while it was idle is no reason to fail.
            with suppress(*_CONNECTION_LOST):
                self._connection.exec_driver_sql(begin)
                return self._connection
            self._disconnect()
        self._connection = self._engine.connect()
        self._connection.exec_driver_sql(begin)
        return self._connection

    def _connect(self) -> psycopg.Connection:
        # Threads that queued behind a failed attempt do not each wait for one of their own.
        if self._clock.monotonic() < self._failed_at + RECONNECT_SECONDS:
            raise psycopg.OperationalError(self._failure)
        try:
            # A prepared plan that was made while a table was small would go on scanning all of it.
            connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._parameters)
        except psycopg.OperationalError as error:
            self._failure, self._failed_at = str(error), self._clock.monotonic()
            raise
        connection.adapters.register_loader("numeric", IntLoader)  # What sum() gives for whole numbers.
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.invalidate()  # Unlike `close`, this sends nothing to a server that may be gone.
        self._connection = None


def _parse(url: SecretStr) -> dict[str, Any]:
    """The driver's own complaints would quote the text, or a piece of the password that it took for the host."""
    try:
        parameters = conninfo_to_dict(url.get_secret_value())
    except psycopg.ProgrammingError:
        parameters = {}
    host, port, name = (str(parameters.get(key, "")) for key in ("host", "port", "dbname"))
    if not parameters or "@" in host + name or port.strip("0123456789,"):
        raise UserError("database_url: expected postgresql://USER:PASSWORD@HOST/NAME, with the password URL-encoded")
    return parameters


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]
