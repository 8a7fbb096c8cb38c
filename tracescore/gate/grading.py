"""How an evaluator did on the anchors, and whether another threshold would have done better."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tracescore.core.score import DECIDED, Label
from tracescore.gate.anchors import Anchor
from tracescore.gate.results import Cell, Replay, RunResult, Scoring, Scorings, Side, majority, overall

THRESHOLDS = (2, 3, 4, 5)
"""A judge's scores are whole numbers from 1, so these are all that differ in effect."""


class Grade:
    """One anchor under one evaluator."""

    def __init__(self, anchor: Anchor, run_result: RunResult) -> None:
        self.anchor, self.run_result = anchor, run_result
        self.verdicts = [_verdict(anchor, repeat) for repeat in run_result.repeats]
        self.verdict = majority(self.verdicts)
        self.decided = self.verdict in DECIDED
        self.wrong = self.decided and self.verdict != anchor.expected
        self.unstable = set(self.verdicts).issuperset(DECIDED)

    @property
    def critical_false_pass(self) -> bool:
        """In any repeat, whatever the majority."""
        return self.anchor.is_critical and self.anchor.expected == "fail" and Label.PASS in self.verdicts

    @property
    def wrong_reason(self) -> bool:
        if not self.anchor.required_reason or self.verdict is not Label.FAIL:
            return False
        failures = (
            [each for each in repeat.values() if each.label is Label.FAIL] for repeat in self.run_result.repeats
        )
        given = [
            {reason for each in failed for reason in (each.reason, *each.other_reasons)}
            for failed in failures
            if failed
        ]
        return 2 * sum(self.anchor.required_reason in reasons for reasons in given) <= len(given)


def _verdict(anchor: Anchor, scorings: Scorings) -> Label:
    dimensions = {scorings[name].effective_label for name in anchor.critical_dimensions if name in scorings}
    if anchor.expected == "fail" and (others := dimensions - {Label.FAIL}):
        # Each critical dimension must fail by itself: a failure on some other measurement does not cover for it.
        return Label.PASS if Label.PASS in others else overall(others)
    return overall(scoring.effective_label for scoring in scorings.values())


def grades(replay: Replay, side: Side) -> list[Grade]:
    return [
        Grade(replay.anchors[case.name], case.results[Cell(side, "anchor")]) for case in replay.usable_cases("anchors")
    ]


class AnchorComparison(NamedTuple):
    """The two evaluators on the anchors to which both gave a verdict, so that an outage makes neither look better."""

    previous: list[Grade]
    current: list[Grade]

    @classmethod
    def of(cls, replay: Replay) -> "AnchorComparison":
        pairs = zip(grades(replay, "previous"), grades(replay, "current"), strict=True)
        both = [(previous, current) for previous, current in pairs if previous.decided and current.decided]
        return cls([previous for previous, _ in both], [current for _, current in both])


def count_wrong(graded: Sequence[Grade]) -> int:
    return sum(grade.wrong for grade in graded)


class Proposal(NamedTuple):
    """Another threshold for one judge. The best sorts first: fewest anchors wrong, then the smallest change."""

    wrong: int
    distance: float
    measurement: str
    threshold: int


def better_threshold(comparison: AnchorComparison, thresholds: Mapping[str, float]) -> Proposal | None:
    """The change to one of the current thresholds that beats both evaluators by most, and is the smallest."""
    to_beat = min(count_wrong(comparison.previous), count_wrong(comparison.current))
    proposals = []
    for name, now in thresholds.items() if to_beat else ():
        for threshold in THRESHOLDS:
            regraded = [_regraded(grade, name, threshold) for grade in comparison.current]
            if count_wrong(regraded) < to_beat and not any(grade.critical_false_pass for grade in regraded):
                proposals.append(Proposal(count_wrong(regraded), abs(threshold - now), name, threshold))
    return min(proposals, default=None)


def _regraded(grade: Grade, name: str, threshold: int) -> Grade:
    def relabelled(scoring: Scoring) -> Scoring:
        if scoring.score is None or scoring.label not in DECIDED:
            return scoring
        return scoring._replace(label=Label.PASS if scoring.score >= threshold else Label.FAIL)

    return Grade(
        grade.anchor, RunResult([{**repeat, name: relabelled(repeat[name])} for repeat in grade.run_result.repeats])
    )
