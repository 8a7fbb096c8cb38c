"""Requests that were sent but are not in the buffer yet. A trace is not quiet while its spans may be in one."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tracescore.receiver.runs.examination import MAX_WAIT

RETRY_GRACE_SECONDS = 8.0
"""How long a retry is waited for. A Collector's first comes within 7.5 s, and with the shipped config each one does."""


class InTransit:
    """Keeps the watermark, the time by which traces go quiet. Thread-safe."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._lock = threading.RLock()
        self._sent_at: dict[object, float] = {}
        self._refused_sent_at, self._retry_expected_by = 0.0, -math.inf

    def begin(self) -> object:
        """A request has started to arrive. Returns what to pass to `end`."""
        with self._lock:
            # Any request may be the retry that is awaited, so it counts from when the refused one was sent.
            self._sent_at[request := object()] = self._awaiting_retry_since(self._now())
        return request

    def end(self, request: object) -> None:
        with self._lock:
            del self._sent_at[request]

    @contextmanager
    def request(self) -> Iterator[None]:
        request = self.begin()
        try:
            yield
        finally:
            self.end(request)

    def expect_retry(self) -> None:
        """Call this before ending a request that is told to retry."""
        with self._lock:
            self._refused_sent_at, self._retry_expected_by = self.watermark(), self._now() + RETRY_GRACE_SECONDS

    def close(self) -> None:
        """Nothing more can be received, so whatever is sent from now on stays in transit."""
        self.begin()

    def watermark(self) -> float:
        """The time up to which everything that was sent has arrived. No sender holds it back by more than MAX_WAIT."""
        with self._lock:
            now = self._now()
            return max(min([self._awaiting_retry_since(now), *self._sent_at.values()]), now - MAX_WAIT)

    def _awaiting_retry_since(self, now: float) -> float:
        return self._refused_sent_at if now < self._retry_expected_by else now
