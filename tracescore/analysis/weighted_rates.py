"""A pass rate from a sample in which runs had unequal chances of being taken."""

from collections.abc import Iterable
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple, Self

_Z = NormalDist().inv_cdf(0.975)
_SURELY = 4.0
"""Standard deviations. Chance alone goes so far about once in 30,000 times."""


class WeightedCount(NamedTuple):
    """An estimate of how many runs there were: each one that was taken weighs the inverse of its chance."""

    total: float = 0.0
    squares: float = 0.0
    """The sum of the squared weights, which estimates the total's variance."""

    @classmethod
    def of(cls, weights: Iterable[float]) -> Self:
        """Runs that are taken or left together count as one, with the sum of their weights."""
        total = squares = 0.0
        for weight in weights:
            total, squares = total + weight, squares + weight**2
        return cls(total, squares)

    def room_below(self) -> float:
        """The distance to the lower end of its score interval."""
        return _score_distance(self.squares, -self.squares / self.total, _Z) if self.total else 0.0

    def room_above(self, heaviest: float, z: float = _Z) -> float:
        """The distance to the upper end. What the sample missed may have been runs of the `heaviest` weight."""
        return _score_distance(self.squares, heaviest, z)


def weighted_interval(
    passed: WeightedCount, failed: WeightedCount, heaviest: float, unseen: float = 0.0
) -> tuple[float, float]:
    """The 95% interval of `passed / (passed + failed)`.

    Each count has a score interval, and the two are combined as a ratio by MOVER. `unseen` runs had no chance of being
    taken: the lower end has them all fail, and the upper end has them all pass.
    """
    seen = passed.total + failed.total
    share = seen / (seen + unseen) if seen else 0.0
    return share * _least_share(passed, failed, heaviest), 1 - share * _least_share(failed, passed, heaviest)


def unaccounted(population: int, sampled: WeightedCount, heaviest: float) -> float:
    """How many of `population` runs the sample does not stand for, or 0 if chance can explain the shortfall."""
    explained = sampled.total + sampled.room_above(heaviest, _SURELY) if sampled.total else 0.0
    return population - sampled.total if population > explained else 0.0


def _score_distance(variance: float, weight: float, z: float) -> float:
    """The d for which d² = z²(variance + weight·d)."""
    half = z**2 * weight / 2
    return half + sqrt(half**2 + z**2 * variance)


def _least_share(part: WeightedCount, rest: WeightedCount, heaviest: float) -> float:
    if not part.total:
        return 0.0
    down, up = part.room_below(), rest.room_above(heaviest)
    # The odds r for which (part - r·rest)² = down² + (r·up)².
    product, left = part.total * rest.total, part.total**2 - down**2
    odds = left / (product + sqrt((down * rest.total) ** 2 + left * up**2))
    return odds / (1 + odds)
