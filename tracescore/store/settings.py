"""What the service's settings need to know of the ledger. Importing this does not import SQLAlchemy."""

from pathlib import Path

from pydantic import SecretStr

LedgerLocation = Path | SecretStr
"""A data folder, or the URL of a PostgreSQL database."""

RETENTION_SECONDS = 30 * 86400.0
CLOSED_RUN_SECONDS = 24 * 3600.0
