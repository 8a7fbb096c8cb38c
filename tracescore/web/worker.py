"""The thread on which answers are made."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tracescore.common.clock import Clock

MAX_WAITING = 32
REST_RATIO, MAX_REST = 2.0, 1.0

Result = TypeVar("Result")


class Busy(Exception):
    pass


class Worker:
    """It shares the interpreter with ingest, so it rests between answers: a script in a loop gets a third of it."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._thread = ThreadPoolExecutor(1, "page")
        self._places = asyncio.Semaphore(MAX_WAITING)
        self._rest_until = clock.monotonic()

    async def run(self, work: Callable[[], Result]) -> Result:
        if self._places.locked():
            raise Busy
        async with self._places:
            return await asyncio.wrap_future(self._thread.submit(self._when_rested, work))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _when_rested(self, work: Callable[[], Result]) -> Result:
        clock = self._clock
        clock.sleep(max(self._rest_until - clock.monotonic(), 0))
        started = clock.monotonic()
        result = work()
        ended = clock.monotonic()
        self._rest_until = ended + min((ended - started) * REST_RATIO, MAX_REST)
        return result
