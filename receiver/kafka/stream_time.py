"""A partition's own time, by which its runs go quiet and are abandoned."""

from tracescore.common.clock import Clock

MAX_STEP = 1.0
"""The most that one gap counts for. A longer one may be an outage, with the missing spans in a Collector's queue."""
MAX_AHEAD = 60.0
"""A timestamp further in the future than this comes from a wrong clock."""


class StreamTime:
    """A clock that moves only on proof that nothing older is unread, so lag and a lost connection stop it.

    A backlog passes at the pace at which it was written, however fast it is read. So a run closes only at a point in
    the log where it had been quiet, even on a replica that has yet to learn that it lost the partition.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock, self._elapsed = clock, 0.0
        self._started = clock.time()
        self._watermark: float | None = None

    def monotonic(self) -> float:
        return self._elapsed

    def lag(self) -> float:
        return max(self._clock.time() - (self._watermark or self._started), 0)

    def reach(self, date: float, at_least: float = 0.0) -> None:
        """Everything that was written before `date` has been read."""
        step, latest = 0.0, self._clock.time() + MAX_AHEAD
        # The watermark is in the future only if this machine's date has been set back.
        watermark = self._watermark if self._watermark and self._watermark < latest else None
        if (watermark or 0) < date < latest:
            step, self._watermark = min(date - (watermark or date), MAX_STEP), date
        self._elapsed += max(step, at_least)
