"""Errors that a person can act on, and errors that a retry may cure."""


class UserError(Exception):
    """A bad setting, manifest or file. The command line prints the message alone and exits with 2."""


class RetryableError(Exception):
    """The same attempt may work later, unlike after a permanent error."""

    retry_after: float | None = None
    """The seconds that a throttling server asked for."""


class StorageError(RetryableError):
    """A store cannot be read or written just now, as when the disk is full. The work is retried."""
