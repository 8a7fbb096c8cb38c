"""Whether a candidate's pass rates are worse than a baseline's, in a way that may be asked every minute."""

from collections.abc import Sequence
from enum import StrEnum
from math import log, sqrt
from typing import NamedTuple

from tracescore.core.tally import Tally

MARGIN = 0.05
ERROR_RATE = 0.05
"""The chance that any of a comparison's intervals ever misses its true difference."""
TUNED_FOR_RUNS = 300
"""The intervals are at their tightest, for their size, when the smaller side has about this many scores."""


class Conclusion(StrEnum):
    WORSE = "worse"
    NOT_WORSE = "not_worse"
    UNDECIDED = "undecided"


class Side(NamedTuple):
    """One measurement's scores on the baseline, or on the candidate."""

    tally: Tally
    design_effect: float = 1.0

    @property
    def effective_size(self) -> float:
        return self.tally.decided / self.design_effect


class Difference(NamedTuple):
    """The candidate's pass rate less the baseline's."""

    low: float
    high: float
    conclusion: Conclusion | None
    """None for a measurement that has no pass or fail on either side, and so holds nothing up."""


class Comparison(NamedTuple):
    conclusion: Conclusion
    differences: list[Difference]


def compare(measurements: Sequence[tuple[Side, Side]], margin: float = MARGIN) -> Comparison:
    """Takes the baseline and the candidate of each measurement, and gives their differences in the same order."""
    error_rate = ERROR_RATE / max(len(measurements), 1)
    differences = [_difference(baseline, candidate, error_rate, margin) for baseline, candidate in measurements]
    conclusions = {difference.conclusion for difference in differences} - {None}
    if Conclusion.WORSE in conclusions:
        return Comparison(Conclusion.WORSE, differences)
    cleared = conclusions == {Conclusion.NOT_WORSE}
    return Comparison(Conclusion.NOT_WORSE if cleared else Conclusion.UNDECIDED, differences)


def _difference(baseline: Side, candidate: Side, error_rate: float, margin: float) -> Difference:
    hides_more = candidate.tally.undecided_share - baseline.tally.undecided_share > margin
    if not baseline.tally.decided or not candidate.tally.decided:
        idle = not baseline.tally.decided and not candidate.tally.decided and not hides_more
        return Difference(-1.0, 1.0, None if idle else Conclusion.UNDECIDED)
    (old_rate, old_variance), (new_rate, new_variance) = _estimate(baseline), _estimate(candidate)
    size = min(baseline.effective_size, candidate.effective_size)
    radius = sqrt(old_variance + new_variance) * _standard_errors(size, error_rate)
    low, high = max(new_rate - old_rate - radius, -1.0), min(new_rate - old_rate + radius, 1.0)
    if high < 0:
        return Difference(low, high, Conclusion.WORSE)
    return Difference(low, high, Conclusion.NOT_WORSE if low > -margin and not hides_more else Conclusion.UNDECIDED)


def _estimate(side: Side) -> tuple[float, float]:
    """A rate and its variance. One pass and one fail are added, so that a few equal scores do not look certain."""
    size = side.effective_size + 2
    rate = (side.tally.passed / side.design_effect + 1) / size
    return rate, rate * (1 - rate) / size


def _standard_errors(size: float, error_rate: float) -> float:
    """The half-width of Waudby-Smith et al.'s asymptotic confidence sequence, which holds at all times at once."""
    tuning = (-2 * log(error_rate) + log(1 - 2 * log(error_rate))) / TUNED_FOR_RUNS
    scaled = size * tuning
    return sqrt(2 * (scaled + 1) / scaled * log(sqrt(scaled + 1) / error_rate))
