"""What the ledger's tables share."""

from tracescore.store.database import Database
from tracescore.store.ledger.fleet import Fleet

PRUNE_STEP = 2000


class Table:
    """Methods that take a transaction are parts of `Ledger.commit`. The others open their own."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def _prune(self, table: str, column: str, before: float) -> int:
        """Delete some of the old rows: few enough that scoring is not kept waiting. Returns how many."""
        statement = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {column} < ? LIMIT {PRUNE_STEP})"
        with self._database.writing() as transaction:
            return transaction.execute(statement, before)


class WorkTable(Table):
    """Its rows are work, which a replica claims before doing it."""

    def __init__(self, database: Database, fleet: Fleet) -> None:
        super().__init__(database)
        self._fleet = fleet
