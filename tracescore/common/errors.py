"""Errors that a person can act on."""


class UserError(Exception):
    """A bad setting, manifest or file. The command line prints the message alone and exits with 2."""


class StorageError(Exception):
    """A store cannot be read or written just now, as when the disk is full. The work is tried again."""
