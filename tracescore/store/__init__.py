"""SQLite, PostgreSQL, and the ledger that either can hold."""
