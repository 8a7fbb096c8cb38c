"""A replay in totals, as `decision.json` holds them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tracescore.analysis.intervals import wilson
from tracescore.core.score import DECIDED, Label
from tracescore.gate.grading import Grade, count_wrong, grades
from tracescore.gate.results import CELLS, SIDES, Case, Cell, Group, MeasurementResult, Replay, Side
from tracescore.gate.statistics import mcnemar_p
from tracescore.scorers.wording import counted

Json = dict[str, Any]

CONFUSION = ("true_pass", "true_fail", "false_pass", "false_fail", "unstable", "undecided")


def group_totals(replay: Replay, group: Group) -> Json:
    cases = replay.usable_cases(group)
    return {
        "cases": replay.size(group),
        "deficient": replay.size(group) - len(cases),
        "in_band": sum(case.in_band for case in cases),
        "cells": {letter: _cell(cases, cell) for letter, cell in CELLS.items()},
        "comparisons": [row for side in SIDES for row in _comparisons(cases, side)],
    }


def anchor_totals(replay: Replay, side: Side) -> Json:
    graded = grades(replay, side)
    must_fail = [grade for grade in graded if grade.anchor.expected == "fail" and grade.decided]
    return {
        "anchors": len(graded),
        "wrong": count_wrong(graded),
        "unstable": sum(grade.unstable for grade in graded),
        "undecided": sum(not grade.decided for grade in graded),
        "critical_false_passes": sum(grade.critical_false_pass for grade in graded),
        "limit": _false_pass_bound(count_wrong(must_fail), len(must_fail)),
        "confusion": _confusion(graded),
    }


def shown_verdict(result: MeasurementResult) -> Label:
    """A measurement that did not apply, or was an optional skip, must not raise a pass rate."""
    return Label.SKIP if result.verdict is Label.PASS and not result.measured else result.verdict


def _cell(cases: Sequence[Case], cell: Cell) -> Json:
    results = [case.results[cell] for case in cases]
    names = results[0].measurements if results else ()
    return {
        "evaluator": cell.side,
        "outputs": cell.source,
        **_rate(run_result.verdict for run_result in results),
        "measurements": {
            name: _rate(shown_verdict(run_result.measurements[name]) for run_result in results) for name in names
        },
    }


def _rate(verdicts: Iterable[Label]) -> Json:
    counts = Counter(verdicts)
    passes, decided = counts[Label.PASS], counts[Label.PASS] + counts[Label.FAIL]
    return {label.value: counts[label] for label in Label} | {
        "pass_rate": passes / decided if decided else None,
        "interval": [round(bound, 4) for bound in wilson(passes, decided)],
    }


def _comparisons(cases: Sequence[Case], side: Side) -> Iterator[Json]:
    for name in cases[0].results[Cell(side, "baseline")].measurements if cases else ():
        pairs = [case.pairs[name][side] for case in cases]
        regressed, improved = sum(pair.regressed for pair in pairs), sum(pair.improved for pair in pairs)
        counts = {"regressed": regressed, "improved": improved, "mcnemar_p": mcnemar_p(regressed, improved)}
        yield {"evaluator": side, "measurement": name, **counts}


def _false_pass_bound(false_passes: int, trials: int) -> str:
    return (
        f"{false_passes or 'No'} false pass{'es' if false_passes > 1 else ''} in "
        f"{counted(trials, 'anchor')} that must fail still allows a false pass rate of "
        f"{wilson(false_passes, trials)[1]:.0%}."
    )


def _confusion(graded: Sequence[Grade]) -> list[Json]:
    """A `measurement` of None is the anchor's verdict as a whole."""
    table: dict[tuple[str, str], Counter[str]] = {}
    for grade in graded:
        verdicts = [("", grade.verdict, grade.unstable), *_measurement_verdicts(grade)]
        for name, verdict, unstable in verdicts:
            counts = table.setdefault((name, grade.anchor.risk), Counter())
            truth = "true" if verdict == grade.anchor.expected else "false"
            counts[f"{truth}_{verdict}" if verdict in DECIDED else "undecided"] += 1
            counts["unstable"] += unstable
    return [
        {"measurement": name or None, "risk": risk, **{key: counts[key] for key in CONFUSION}}
        for (name, risk), counts in sorted(table.items())
    ]


def _measurement_verdicts(grade: Grade) -> Iterator[tuple[str, Label, bool]]:
    """An anchor that must fail need not fail every measurement, so only a pass that is to blame counts."""
    anchor = grade.anchor
    for name, result in grade.run_result.measurements.items():
        blamed = name in anchor.critical_dimensions if anchor.critical_dimensions else grade.wrong
        if anchor.expected == "pass" or blamed or result.verdict is not Label.PASS:
            yield name, shown_verdict(result), result.unstable
