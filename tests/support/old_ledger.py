"""A ledger as release 0.1.0 wrote it. `tests/fixtures/ledgers/README.md` says what it holds."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

from support import postgres
from support.telemetry import FIXTURES


def restore_old_ledger(location):
    """Into a data folder, or into the empty PostgreSQL schema that a URL names."""
    name = "sqlite" if isinstance(location, Path) else "postgresql"
    dump = gzip.decompress((FIXTURES / f"ledgers/0.1.0/{name}.sql.gz").read_bytes()).decode()
    if isinstance(location, Path):
        with closing(sqlite3.connect(location / "ledger.db")) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; {dump}")
    else:
        postgres.query(location.get_secret_value(), dump)
