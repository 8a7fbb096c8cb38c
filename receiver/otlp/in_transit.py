"""Requests that were sent but are not in the buffer yet. A trace is not quiet while its spans may be in one."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tracescore.receiver.runs.completion import MAX_WAIT

RETRY_GRACE_SECONDS = 3.0
"""How long a request that was told to retry still counts as being on its way."""


class InTransit:
    """Thread-safe."""

    def __init__(self, now: Callable[[], float], retried: tuple[type[Exception], ...]) -> None:
        """`retried` are the errors after which a sender tries again."""
        self._now, self._retried = now, retried
        self._lock = threading.RLock()
        self._sent_at: dict[object, float] = {}
        self._retry_sent_at, self._retry_expected_by = 0.0, -math.inf

    @contextmanager
    def request(self) -> Iterator[None]:
        with self._lock:
            self._sent_at[ticket := object()] = self._now()
        try:
            yield
        except self._retried:
            with self._lock:
                self._retry_sent_at, self._retry_expected_by = self.heard_until(), self._now() + RETRY_GRACE_SECONDS
            raise
        finally:
            with self._lock:
                del self._sent_at[ticket]

    def close(self) -> None:
        """Nothing more can be received, so whatever is sent from now on stays in transit."""
        with self._lock:
            self._sent_at[self] = self._now()

    def heard_until(self) -> float:
        """The time up to which everything that was sent has arrived."""
        with self._lock:
            now = self._now()
            retry = self._retry_sent_at if now < self._retry_expected_by else now
            return max(min([retry, *self._sent_at.values()]), now - MAX_WAIT)
