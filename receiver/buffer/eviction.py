"""Which traces leave a buffer that is over a limit: plain traffic first, then the longest idle."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from tracescore.core.run import Cause
from tracescore.receiver.buffer.open_trace import ENDING, OpenTrace
from tracescore.receiver.buffer.schedule import Schedule


@dataclass
class Excess:
    """How far the buffer is over its limits. It is true while either is passed."""

    size: int
    traces: int

    def __bool__(self) -> bool:
        return self.size > 0 or self.traces > 0

    def subtract(self, trace: OpenTrace) -> None:
        self.size, self.traces = self.size - trace.size, self.traces - 1


class Eviction:
    """Chooses traces to evict, and traces to examine early because they may be plain traffic."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._classified_until = -math.inf
        """Traces whose last arrival is older than this need no early examination."""

    def choose(self, excess: Excess, now: float) -> Iterator[tuple[OpenTrace, Cause | None]]:
        """Each trace comes with `Cause.EVICTED`, or with None to be examined. The caller may stop at any point."""
        plain = list(self._first(iter(self._schedule.plain.values()), excess))
        yield from ((trace, Cause.EVICTED) for trace in plain)
        if not excess:
            return
        # These may be plain too. No run is evicted for the room that they take until the next sweep knows.
        unclassified = self._unclassified()
        for trace in unclassified:
            excess.subtract(trace)
        spared = {*plain, *unclassified}
        idle = (trace for trace in self._schedule.traces.values() if trace.state is not ENDING and trace not in spared)
        yield from ((trace, Cause.EVICTED) for trace in self._first(idle, excess))
        yield from ((trace, None) for trace in reversed(unclassified))
        self._classified_until = now

    def _unclassified(self) -> list[OpenTrace]:
        """Newest first."""
        newest_first = reversed(self._schedule.traces.values())
        recent = takewhile(lambda trace: trace.last_arrival >= self._classified_until, newest_first)
        return [trace for trace in recent if trace.may_be_plain and trace.has_unexamined]

    @staticmethod
    def _first(traces: Iterator[OpenTrace], excess: Excess) -> Iterator[OpenTrace]:
        """As many as clear the excess."""
        while excess and (trace := next(traces, None)):
            excess.subtract(trace)
            yield trace
