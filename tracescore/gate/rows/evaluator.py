"""Rows 2, 4, 5 and 6: the current evaluator cannot be trusted, or measures differently."""

from collections.abc import Sequence

from tracescore.core.score import DECIDED, Label
from tracescore.gate.grading import Contest, Grade, better_threshold, count_wrong, grades
from tracescore.gate.results import COMPARED, Case, Cell, Replay, Side
from tracescore.gate.rows.finding import Finding, Findings, Policy, about
from tracescore.scorers.wording import counted, listed


def current_is_faulty(replay: Replay, _: Policy) -> Findings:
    return _faults(replay, "current")


def both_are_faulty(replay: Replay, _: Policy) -> Findings:
    if any(_faults(replay, "current")) and (codes := sorted({each.code for each in _faults(replay, "previous")})):
        sentence = f"The previous evaluator has such a fault too ({listed(codes)}), so there is nothing to restore."
        yield Finding("previous_evaluator_faulty_too", sentence)


def another_threshold_does_better(replay: Replay, policy: Policy) -> Findings:
    contest = Contest.of(replay)
    if best := better_threshold(contest, policy.thresholds):
        sentence = (
            f"With a threshold of {best.threshold} for {best.measurement} in place of "
            f"{policy.thresholds[best.measurement]:g}, the current evaluator would get "
            f"{counted(best.wrong, 'anchor')} wrong. It gets {count_wrong(contest.current)} wrong, "
            f"and the previous one {count_wrong(contest.previous)}."
        )
        yield Finding("better_threshold", sentence, measurement=best.measurement, threshold=best.threshold)


def more_anchors_wrong(replay: Replay, _: Policy) -> Findings:
    previous, current = Contest.of(replay)
    if count_wrong(current) > count_wrong(previous):
        sentence = f"The current evaluator gets {_wrong(current)}, and the previous one gets {_wrong(previous)}."
        yield Finding("more_anchors_wrong", sentence)


def blind_spot(replay: Replay, _: Policy) -> Findings:
    previous, current = Contest.of(replay)
    for case in replay.sound(*COMPARED) if count_wrong(current) < count_wrong(previous) else ():
        for name, verdict in _baseline_seen_anew(case).items():
            sentence = (
                f"The current evaluator gets fewer anchors wrong ({count_wrong(current)} against "
                f"{count_wrong(previous)}), and gives this baseline run a {verdict} that the previous one did not."
            )
            yield about(case, "blind_spot", sentence, name)


def gaps(replay: Replay, side: Side) -> Findings:
    """Every error and required skip that one evaluator gave."""
    for case in replay.sound("anchors", *COMPARED):
        for source in case.sources:
            for standing, code in ((Label.ERROR, "evaluator_error"), (Label.SKIP, "required_skip")):
                for name, scoring in case.sheets[Cell(side, source)].having(standing).items():
                    sentence = f"The {side} evaluator gave the {source} run no verdict ({scoring.reason or standing})."
                    yield about(case, code, sentence, name)


def _faults(replay: Replay, side: Side) -> Findings:
    for grade in grades(replay, side):
        passes = f"{grade.verdicts.count(Label.PASS)} of {len(grade.verdicts)} repeats"
        if grade.critical_false_pass:
            sentence = f"The {side} evaluator passed this critical anchor, which must fail, in {passes}."
            yield Finding("critical_false_pass", sentence, "anchors", grade.anchor.id, _passing_dimension(grade))
        elif grade.anchor.is_critical and grade.unstable:
            sentence = f"The {side} evaluator gave this critical anchor conflicting verdicts: a pass in {passes}."
            yield Finding("critical_anchor_unstable", sentence, "anchors", grade.anchor.id)
    yield from gaps(replay, side)


def _passing_dimension(grade: Grade) -> str | None:
    passing = grade.sheet.having(Label.PASS)
    return next((name for name in grade.anchor.critical_dimensions if name in passing), None)


def _baseline_seen_anew(case: Case) -> dict[str, Label]:
    """B's verdicts where they differ from A's. A measurement that A lacks counts if it fails a run that A passed."""
    a, b = (case.sheets[Cell(side, "baseline")] for side in ("previous", "current"))
    return {
        name: reading.verdict
        for name, reading in b.readings.items()
        if (
            {a.readings[name].verdict, reading.verdict} == set(DECIDED)
            if name in a.readings
            else (a.verdict, reading.verdict) == (Label.PASS, Label.FAIL)
        )
    }


def _wrong(graded: Sequence[Grade]) -> str:
    names = [grade.anchor.id for grade in graded if grade.wrong]
    return f"{counted(len(names), 'anchor')} wrong ({listed(names)})" if names else "none wrong"
