"""The service's background threads, and what they do when a store fails."""

import threading
from collections.abc import Callable
from typing import TypeVar

import structlog
from prometheus_client import CollectorRegistry, Counter

from tracescore.common.errors import StorageError, UserError
from tracescore.common.retry import FailedAttempt, retry

MAX_STORAGE_BACKOFF = 1.0

Result = TypeVar("Result")
log = structlog.get_logger()


class _Stopping(Exception):
    """Ends a thread that was waiting for a store. Unlike a StorageError, nothing on the way up handles it."""


class Threads:
    """A thread that fails brings the service down, since a restart recovers and a half-alive service would not."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.stop = threading.Event()
        self.failed = threading.Event()
        self._threads: list[threading.Thread] = []
        self._storage_errors = Counter(
            "tracescore_storage_errors", "Failed reads and writes that will be tried again.", registry=registry
        )

    def start(self, name: str, work: Callable[[], object], *, joined: bool = True) -> None:
        """Stopping does not wait for a thread that is not `joined`, since it may be stuck on another system."""
        thread = threading.Thread(target=self._guard, args=[work], name=name, daemon=True)
        if joined:
            self._threads.append(thread)
        thread.start()

    def repeat(self, name: str, step: Callable[[], object], pause: float, *, joined: bool = True) -> None:
        """Call `step` until the service stops, pausing whenever it returns nothing."""

        def loop() -> None:
            while not self.stop.is_set():
                if not step():
                    self.stop.wait(pause)

        self.start(name, loop, joined=joined)

    def retry_on_storage_error(self, action: Callable[[], Result]) -> Result:
        """Wait out a full disk. Nothing is lost if the service stops meanwhile, since nothing was committed."""
        try:
            return retry(
                action,
                on=StorageError,
                should_retry=self._report_storage_error,
                sleep=self.stop.wait,
                max_backoff=MAX_STORAGE_BACKOFF,
            )
        except StorageError:
            raise _Stopping from None

    def join(self, seconds_each: float) -> bool:
        """Returns whether all have ended."""
        for thread in self._threads:
            thread.join(seconds_each)
        return not any(thread.is_alive() for thread in self._threads)

    def _report_storage_error(self, attempt: FailedAttempt[StorageError]) -> bool:
        self._storage_errors.inc()
        if attempt.number == 1:
            log.error("a store cannot be used; retrying every second", error=str(attempt.error))
        return True

    def _guard(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            if not self.stop.is_set():
                known = isinstance(error, UserError)
                log.critical("stopping", error=str(error) if known else "unexpected", exc_info=not known)
                self.failed.set()
