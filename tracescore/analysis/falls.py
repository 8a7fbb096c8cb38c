"""When a pass rate fell, and which of the runs it fell in."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from math import asin, sqrt
from statistics import NormalDist
from typing import NamedTuple

from tracescore.core.tally import Tally, total

FALSE_FALLS = 0.002
FALSE_SUSPECTS = 0.001
"""Each is shared out among the times, or the values, that are tried."""
MAX_SUSPECTS = 10
_NEARLY_NONE = 0.05
_HINT = 2.0
"""Standard errors that suggest a fall, and do not show one."""

Value = tuple[str, str]
"""A dimension and one of its values."""


class Cell(NamedTuple):
    """The scores of the runs that share a period and the values of all their dimensions."""

    start: int
    dimensions: Mapping[str, str]
    tally: Tally


class Split(NamedTuple):
    """Scores before a time, and from it on."""

    before: Tally = Tally()
    after: Tally = Tally()

    def plus(self, other: "Split") -> "Split":
        return Split(self.before.plus(other.before), self.after.plus(other.after))

    def minus(self, other: "Split") -> "Split":
        return Split(self.before.minus(other.before), self.after.minus(other.after))


class Suspect(NamedTuple):
    """A value whose runs fell by more than the others' did."""

    dimension: str
    value: str
    before: float
    """For a value that is new, the rate of all the earlier runs."""
    after: float
    share: float
    """How much of the whole fall its runs account for, from 0 to 1."""


class Fall(NamedTuple):
    since: int
    before: Tally
    after: Tally
    suspects: list[Suspect]
    """Strongest first. Empty if the fall is everywhere."""

    @property
    def extra_failures(self) -> float:
        return ((self.before.rate or 0.0) - (self.after.rate or 0.0)) * self.after.decided


class Onset(NamedTuple):
    """The time from which a rate looks most clearly lower."""

    since: int
    whole: Split
    times_tried: int


def find_fall(cells: Sequence[Cell], *, rates_tried: int = 1, design_effect: float = 1.0) -> Fall | None:
    """The clearest fall in one measurement's pass rate, if it is beyond chance for `rates_tried` such searches."""
    periods: dict[int, Tally] = {}
    for cell in cells:
        periods[cell.start] = periods.get(cell.start, Tally()).plus(cell.tally)
    onset = find_onset(periods)
    return confirm_fall(onset, cells, rates_tried=rates_tried, design_effect=design_effect) if onset else None


def find_onset(periods: Mapping[int, Tally]) -> Onset | None:
    """The first half of `find_fall`, which needs only totals. None if nothing hints at a fall."""
    splits = dict(_splits(periods))
    since = max(splits, key=lambda start: _fall_z(splits[start]), default=None)
    return None if since is None or _fall_z(splits[since]) < _HINT else Onset(since, splits[since], len(splits))


def confirm_fall(
    onset: Onset, cells: Sequence[Cell], *, rates_tried: int = 1, design_effect: float = 1.0
) -> Fall | None:
    """The second half. The cells may leave out runs whose dimensions are not known."""
    since, whole, tries = onset.since, onset.whole, onset.times_tried * rates_tried
    is_clear = _fall_z(whole) >= _threshold(FALSE_FALLS, tries, design_effect)
    # A steep fall in a few runs barely moves the whole rate. It then has to be beyond chance by itself.
    suspects = _suspects(cells, since, FALSE_SUSPECTS if is_clear else FALSE_SUSPECTS / tries, design_effect)
    return Fall(since, *whole, suspects) if is_clear or suspects else None


def _splits(periods: Mapping[int, Tally]) -> Iterator[tuple[int, Split]]:
    before, after = Tally(), total(periods.values())
    for start in sorted(periods):
        if before.decided and periods[start].decided:
            yield start, Split(before, after)
        before, after = before.plus(periods[start]), after.minus(periods[start])


def _suspects(cells: Sequence[Cell], since: int, error_rate: float, design_effect: float) -> list[Suspect]:
    """Find the strongest, take its runs out, and look again."""
    slices: dict[tuple[Value, ...], Split] = {}
    for cell in cells:
        key, part = tuple(cell.dimensions.items()), Split(cell.tally) if cell.start < since else Split(after=cell.tally)
        slices[key] = slices.get(key, Split()).plus(part)
    whole = reduce(Split.plus, slices.values(), Split())
    if _fall_z(whole) <= 0:
        return []
    by_value: dict[Value, Split] = {}
    for key, split in slices.items():
        for value in key:
            by_value[value] = by_value.get(value, Split()).plus(split)
    threshold = _threshold(error_rate, len(by_value), design_effect)
    suspects: list[Suspect] = []
    remaining = whole
    while by_value and len(suspects) < MAX_SUSPECTS:
        # A release that brings a new model has the same runs as that model, and is the more useful to name.
        strength, _, strongest = max(
            (_excess_z(own, remaining.minus(own)), value[0] == "release", value) for value, own in by_value.items()
        )
        if strength < threshold:
            break
        suspects.append(_suspect(strongest, by_value[strongest], whole))
        remaining = remaining.minus(by_value[strongest])
        for key in [key for key in slices if strongest in key]:
            taken = slices.pop(key)
            by_value.update((value, by_value[value].minus(taken)) for value in key)
    return suspects


def _suspect(value: Value, own: Split, whole: Split) -> Suspect:
    earlier, later = whole.before.rate or 0.0, whole.after.rate or 0.0
    before, after = earlier if _is_new(own, whole) else own.before.rate or 0.0, own.after.rate or 0.0
    share = (before - after) * own.after.decided / ((earlier - later) * whole.after.decided)
    return Suspect(*value, before, after, min(max(share, 0.0), 1.0))


def _excess_z(own: Split, others: Split) -> float:
    """By how many standard errors the runs of one value fell more than the other runs did."""
    whole = own.plus(others)
    is_new = _is_new(own, whole)
    # Runs that held steady while the others rose did not fall.
    if _fall_z(Split(whole.before, own.after) if is_new else own) < _HINT:
        return 0.0
    if is_new:
        took_over = others.after.decided < _NEARLY_NONE * whole.after.decided
        if took_over and (not others.after.decided or _fall_z(others) < _HINT):
            # Too little is left to compare it with, but the rate fell just as it replaced the rest.
            return _fall_z(Split(whole.before, own.after))
        return _fall_z(Split(others.after, own.after))
    if not others.before.decided or not others.after.decided:
        return 0.0
    excess = (_angle(own.before) - _angle(own.after)) - (_angle(others.before) - _angle(others.after))
    return excess / sqrt(sum(1 / tally.decided for tally in (*own, *others)))


def _is_new(own: Split, whole: Split) -> bool:
    """Falls are dated to the period, so a few of a new value's runs may lie before one."""
    share_before = own.before.decided / max(whole.before.decided, 1)
    return share_before <= _NEARLY_NONE * own.after.decided / max(whole.after.decided, 1)


def _fall_z(split: Split) -> float:
    before, after = split
    if not before.decided or not after.decided or after.passed * before.decided >= before.passed * after.decided:
        return 0.0
    return (_angle(before) - _angle(after)) / sqrt(1 / before.decided + 1 / after.decided)


def _angle(tally: Tally) -> float:
    """Anscombe's transform, after which a rate's variance is one over its count, however near 100% it is."""
    return 2 * asin(sqrt((tally.passed + 3 / 8) / (tally.decided + 3 / 4)))


def _threshold(error_rate: float, tries: int, design_effect: float) -> float:
    return NormalDist().inv_cdf(1 - error_rate / max(tries, 1)) * sqrt(design_effect)
