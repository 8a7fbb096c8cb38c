"""Scores counted by label."""

from collections.abc import Iterable
from typing import NamedTuple


class Tally(NamedTuple):
    """The scores of one measurement on some runs."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0

    @property
    def decided(self) -> int:
        return self.passed + self.failed

    @property
    def rate(self) -> float | None:
        """The pass rate. Skips and errors are no part of it."""
        return self.passed / self.decided if self.decided else None

    @property
    def undecided_share(self) -> float:
        return (self.skipped + self.errors) / max(sum(self), 1)

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(int.__add__, self, other))

    def minus(self, other: "Tally") -> "Tally":
        return Tally(*map(int.__sub__, self, other))


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))
