"""What a replay found: plain values, from which the decision follows with no file, clock or judge."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from tracescore.core.score import DECIDED, Label
from tracescore.gate.anchors import Anchor

Side = Literal["previous", "current"]
Source = Literal["baseline", "candidate", "anchor"]
Group = Literal["cases", "holdout", "anchors"]

SIDES: tuple[Side, ...] = ("previous", "current")
RELEASES: tuple[Source, ...] = ("baseline", "candidate")
COMPARED: tuple[Group, ...] = ("cases", "holdout")


class Cell(NamedTuple):
    side: Side
    source: Source


CELLS = {
    "A": Cell("previous", "baseline"),
    "B": Cell("current", "baseline"),
    "C": Cell("previous", "candidate"),
    "D": Cell("current", "candidate"),
}


class Defect(NamedTuple):
    """Why a frozen run cannot be scored."""

    code: str
    why: str


class Scoring(NamedTuple):
    """One measurement of one run, once."""

    label: Label | None
    """None when the measurement does not apply to the run."""
    required: bool = True
    score: int | None = None
    """A judge's, from 1 to 5."""
    value: float | None = None
    reason: str | None = None
    explanation: str = ""
    details: Mapping[str, str | int | float | bool] = {}
    uncalled_tools: tuple[str, ...] = ()
    """Tools that the judge says were called, and were not."""

    @property
    def standing(self) -> Label:
        """The label that counts, in which what is let through stands as a pass."""
        if self.label is None or (self.label is Label.SKIP and not self.required):
            return Label.PASS
        return self.label


Scorings = Mapping[str, Scoring]
"""One pass over a run, by measurement name."""


def majority(labels: Sequence[Label]) -> Label:
    """A tie fails. `skip` and `error` have no vote, and stand only where nothing else does."""
    passes, fails = labels.count(Label.PASS), labels.count(Label.FAIL)
    if passes or fails:
        return Label.PASS if passes > fails else Label.FAIL
    return Label.ERROR if Label.ERROR in labels else Label.SKIP


def overall(labels: Iterable[Label]) -> Label:
    """A case fails when one measurement does, and passes only when all do."""
    found = set(labels)
    return next((label for label in (Label.FAIL, Label.ERROR, Label.SKIP, Label.PASS) if label in found), Label.SKIP)


class Reading:
    """One measurement of one run, over its repeats."""

    def __init__(self, scorings: Sequence[Scoring]) -> None:
        self.scorings = scorings
        self.standings = [scoring.standing for scoring in scorings]
        self.verdict = majority(self.standings)
        self.wavers = Label.PASS in self.standings and Label.FAIL in self.standings
        """Its repeats cross the threshold, which puts a case in the review band."""

    @property
    def measured(self) -> bool:
        return any(scoring.label in DECIDED for scoring in self.scorings)

    def first(self, standing: Label) -> Scoring | None:
        return self.scorings[self.standings.index(standing)] if standing in self.standings else None


class Sheet:
    """Everything that one evaluator said of one run."""

    def __init__(self, repeats: Sequence[Scorings]) -> None:
        self.repeats = repeats
        self.readings = {name: Reading([repeat[name] for repeat in repeats]) for name in repeats[0]}
        self.verdict = overall(reading.verdict for reading in self.readings.values())

    def having(self, standing: Label) -> dict[str, Scoring]:
        """The measurements that gave this in any repeat."""
        return {name: found for name, reading in self.readings.items() if (found := reading.first(standing))}


class Pair(NamedTuple):
    """One evaluator's readings of a case in the two releases."""

    baseline: Reading
    candidate: Reading

    @property
    def regressed(self) -> bool:
        return (self.baseline.verdict, self.candidate.verdict) == (Label.PASS, Label.FAIL)

    @property
    def improved(self) -> bool:
        return (self.baseline.verdict, self.candidate.verdict) == (Label.FAIL, Label.PASS)


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    group: Group
    sheets: Mapping[Cell, Sheet] = field(default_factory=dict)
    defects: Mapping[Source, Defect] = field(default_factory=dict)
    """What both evaluators find wrong with its runs. Such a case is not scored."""

    @property
    def sources(self) -> tuple[Source, ...]:
        return ("anchor",) if self.group == "anchors" else RELEASES

    @cached_property
    def unmeasurable(self) -> list[Source]:
        """Its runs that get a required skip from both evaluators."""
        return [
            source
            for source in (self.sources if self.sheets else ())
            if all(self.sheets[Cell(side, source)].having(Label.SKIP) for side in SIDES)
        ]

    @cached_property
    def pairs(self) -> dict[str, dict[Side, Pair]]:
        """By measurement, for those evaluators that have it."""
        pairs: dict[str, dict[Side, Pair]] = {}
        for side in SIDES:
            baseline, candidate = (self.sheets[Cell(side, source)].readings for source in RELEASES)
            for name in baseline:
                pairs.setdefault(name, {})[side] = Pair(baseline[name], candidate[name])
        return pairs

    @property
    def cells_disagree(self) -> bool:
        verdicts = (
            {standing for pair in by_side.values() for reading in pair for standing in reading.standings}
            for by_side in self.pairs.values()
        )
        return any(found.issuperset(DECIDED) for found in verdicts)

    @property
    def in_band(self) -> bool:
        return any(reading.wavers for sheet in self.sheets.values() for reading in sheet.readings.values())


@dataclass(frozen=True, eq=False)
class Replay:
    cases: Sequence[Case]
    anchors: Mapping[str, Anchor]
    file_defects: Sequence[Defect] = ()
    """What is wrong with the outputs, and belongs to no case."""

    def sound(self, *groups: Group) -> list[Case]:
        """The cases that are not in row 1. Those that are raise no other finding."""
        return [case for case in self.cases if case.group in groups and not case.defects and not case.unmeasurable]

    def size(self, group: Group) -> int:
        return sum(case.group == group for case in self.cases)
