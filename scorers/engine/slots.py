"""Sharing the worker processes, so that slow scorers cannot starve a quick one."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

WORKERS_PER_MEASUREMENT = 3
MAX_BUSY_WORKERS = 6


class Slots:
    """A free slot goes to the measurement that has the fewest, and the last one only to a measurement with none."""

    def __init__(self) -> None:
        self._busy = Counter[Hashable]()
        self._waiting: dict[object, Hashable] = {}
        """The measurement of each caller, in order of arrival."""
        self._changed = threading.Condition()

    @contextmanager
    def hold(self, measurement: Hashable) -> Iterator[None]:
        caller = object()
        with self._changed:
            self._waiting[caller] = measurement
            self._changed.wait_for(lambda: self._has_room(measurement) and self._next() is caller)
            del self._waiting[caller]
            self._busy[measurement] += 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._busy -= Counter([measurement])
                self._changed.notify_all()

    def _has_room(self, measurement: Hashable) -> bool:
        own, free = self._busy[measurement], MAX_BUSY_WORKERS - self._busy.total()
        return own < WORKERS_PER_MEASUREMENT and free > (1 if own else 0)

    def _next(self) -> object:
        return min(self._waiting, key=lambda caller: self._busy[self._waiting[caller]])
