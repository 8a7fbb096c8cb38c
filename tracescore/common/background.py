"""Work that a command can stop waiting for, as on a deadline or Ctrl-C."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, this work can be given up on: it does not keep the process from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - it is for whoever waits for the result to handle
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
