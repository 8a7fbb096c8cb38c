"""Time as a value that is passed in, so that tests can move it."""

from typing import Protocol


class Clock(Protocol):
    """The standard `time` module is the real one."""

    def monotonic(self) -> float:
        """Seconds for measuring waits. Setting the system's date does not move them."""

    def time(self) -> float:
        """Seconds since the epoch, for what is stored."""

    def sleep(self, seconds: float, /) -> None: ...
