"""Whether a candidate's pass rates are worse than a baseline's, in a way that may be asked every minute."""

from collections.abc import Callable, Mapping, Sequence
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
    by_hour: Mapping[int, Tally] = {}


_Hours = list[tuple[float, Tally]]
"""The weight and the scores of each."""


class _Sample(NamedTuple):
    """A pass rate, and how many independent scores it is worth."""

    rate: float
    size: float


class Difference(NamedTuple):
    """The candidate's pass rate less the baseline's."""

    estimate: float | None
    low: float
    high: float
    conclusion: Conclusion | None
    """None for a measurement that has only skips on both sides, and so holds nothing up."""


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
    hides_more = _growth_of_undecided(baseline, candidate) > margin
    if not baseline.tally.decided or not candidate.tally.decided:
        only_skips = all(side.tally.skipped == sum(side.tally) for side in (baseline, candidate))
        return Difference(None, -1.0, 1.0, None if only_skips and not hides_more else Conclusion.UNDECIDED)
    old_hours, new_hours = _weighted_hours(baseline, candidate, lambda tally: tally.decided)
    old, new = _sample(old_hours, baseline.design_effect), _sample(new_hours, candidate.design_effect)
    (old_rate, old_variance), (new_rate, new_variance) = _padded(old), _padded(new)
    radius = sqrt(old_variance + new_variance) * _standard_errors(min(old.size, new.size), error_rate)
    low, high = max(new_rate - old_rate - radius, -1.0), min(new_rate - old_rate + radius, 1.0)
    if high < 0:
        return Difference(new.rate - old.rate, low, high, Conclusion.WORSE)
    cleared = low > -margin and not hides_more
    return Difference(new.rate - old.rate, low, high, Conclusion.NOT_WORSE if cleared else Conclusion.UNDECIDED)


def _weighted_hours(baseline: Side, candidate: Side, count: Callable[[Tally], int]) -> tuple[_Hours, _Hours]:
    """Each hour has one weight for both sides, Mantel and Haenszel's. With no hour in common, all is one hour.

    Otherwise an outage that ended as the canary began would count against the baseline alone.
    """
    old_hours, new_hours = _Hours(), _Hours()
    for hour, old in baseline.by_hour.items():
        if count(old) and count(new := candidate.by_hour.get(hour, Tally())):
            weight = count(old) * count(new) / (count(old) + count(new))
            old_hours.append((weight, old))
            new_hours.append((weight, new))
    return old_hours or [(1.0, baseline.tally)], new_hours or [(1.0, candidate.tally)]


def _mean(hours: _Hours, share: Callable[[Tally], float]) -> float:
    return sum(weight * share(tally) for weight, tally in hours) / sum(weight for weight, _ in hours)


def _growth_of_undecided(baseline: Side, candidate: Side) -> float:
    sides = _weighted_hours(baseline, candidate, sum)
    old, new = (_mean(hours, lambda tally: tally.undecided_share) for hours in sides)
    return new - old


def _sample(hours: _Hours, design_effect: float) -> _Sample:
    size = sum(weight for weight, _ in hours) ** 2 / sum(weight**2 / tally.decided for weight, tally in hours)
    return _Sample(_mean(hours, lambda tally: tally.passed / tally.decided), size / design_effect)


def _padded(sample: _Sample) -> tuple[float, float]:
    """A rate and its variance. One pass and one fail are added, so that a few equal scores do not look certain."""
    size = sample.size + 2
    rate = (sample.rate * sample.size + 1) / size
    return rate, rate * (1 - rate) / size


def _standard_errors(size: float, error_rate: float) -> float:
    """The half-width of Waudby-Smith et al.'s asymptotic confidence sequence, which holds at all times at once."""
    tuning = (-2 * log(error_rate) + log(1 - 2 * log(error_rate))) / TUNED_FOR_RUNS
    scaled = size * tuning
    return sqrt(2 * (scaled + 1) / scaled * log(sqrt(scaled + 1) / error_rate))
