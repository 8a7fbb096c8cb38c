"""The rules that each measurement version had when it was first loaded."""

from collections.abc import Mapping

from sqlalchemy import select

from tracescore.store.ledger.schema import DIGESTS
from tracescore.store.ledger.table import TableStore


class Digests(TableStore):
    """Notices a measurement whose rules were edited while its version stayed the same."""

    def changed(self, digests: Mapping[tuple[str, str], str]) -> list[tuple[str, str]]:
        """Record digests by agent and `id@version`, and return the keys that were recorded with another."""
        new = [{"agent": key[0], "version": key[1], "digest": digest} for key, digest in sorted(digests.items())]
        with self._database.writing() as transaction:
            transaction.execute_each(transaction.upsert(DIGESTS).on_conflict_do_nothing(), new)
            rows = transaction.rows(select(*DIGESTS.c["agent", "version", "digest"]))
        return [(agent, version) for agent, version, first in rows if digests.get((agent, version), first) != first]
