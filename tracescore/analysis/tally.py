"""Scores counted by label, and how much evidence they amount to."""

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


def design_effect(conversations: Iterable[tuple[int, int, int]]) -> float:
    """How many scores are worth one independent score, given that the turns of a conversation tend to agree.

    Each item is a conversation's passes and fails, and how many conversations had just those. A run outside any
    conversation is one of a single turn. A sample of the conversations will do.
    """
    groups = [(passed, passed + failed, count) for passed, failed, count in conversations if passed + failed]
    if not (scores := sum(size * count for _, size, count in groups)):
        return 1.0
    # One conversation that passes throughout and one that fails are added. Otherwise three long ones without a
    # failure would count as hundreds of independent passes.
    typical = sum(size * size * count for _, size, count in groups) / scores
    padded = [*groups, (typical, typical, 1), (0, typical, 1)]
    size = scores + 2 * typical
    rate = sum(passed * count for passed, _, count in padded) / size
    spread = sum((passed - rate * turns) ** 2 * count for passed, turns, count in padded)
    return max(spread / (size * rate * (1 - rate)), 1.0)
