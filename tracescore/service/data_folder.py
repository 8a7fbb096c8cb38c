"""One service to a data folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracescore.common.errors import UserError


@contextmanager
def own_data_folder(folder: Path) -> Iterator[None]:
    """The kernel drops the lock when the process ends, however it ends."""
    try:
        # Buffered spans can hold prompts and tool results.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o660)
    except OSError as error:
        raise UserError(f"cannot use {folder} as the data folder: {error.strerror}") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another tracescore is using {folder}; give this one its own --data-dir") from None
        yield
    finally:
        os.close(lock)
