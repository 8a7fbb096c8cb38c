"""The rules that each measurement version had when it was first loaded."""

from collections.abc import Mapping

from tracescore.store.ledger.table import Table


class Digests(Table):
    def changed(self, digests: Mapping[tuple[str, str], str]) -> list[tuple[str, str]]:
        """Record digests by agent and `id@version`, and return the keys that were recorded with another."""
        with self._database.writing() as transaction:
            transaction.execute_each(
                "INSERT INTO digests (agent, version, digest) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                [(*key, digest) for key, digest in sorted(digests.items())],
            )
            rows = transaction.rows("SELECT agent, version, digest FROM digests")
        return [(agent, version) for agent, version, first in rows if digests.get((agent, version), first) != first]
