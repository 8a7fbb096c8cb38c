"""What the stores need of a database. Their SQL is what SQLite and PostgreSQL share, with `?` for parameters."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from tracescore.common.errors import UserError

Migration = Sequence[str]
"""The statements that take a schema to its next version, with SQLite's type names. Released ones are never edited."""


class Transaction(Protocol):
    def rows(self, query: str, *parameters: object) -> list[Any]: ...

    def execute(self, statement: str, *parameters: object) -> int:
        """Returns the number of rows changed."""

    def rows_among(self, query: str, values: Sequence[object]) -> list[Any]:
        """Run a query or statement that has `IN ({})`, for any number of values."""

    def execute_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None: ...


class Database(Protocol):
    """Safe to share between threads, which take turns.

    After a StorageError the transaction may or may not have been committed, so each must be safe to repeat.
    """

    def writing(self) -> AbstractContextManager[Transaction]: ...

    def reading(self) -> AbstractContextManager[Transaction]: ...

    def close(self) -> None: ...


def refuse_newer(store: object, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(f"{store} has schema version {version} and this release reads up to {newest}; upgrade it")
