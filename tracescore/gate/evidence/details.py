"""What `report.html` shows beyond the record: score distributions, and cases in detail. No holdout case is shown."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tracescore.common.text import storable
from tracescore.core.run import Run
from tracescore.core.score import Label
from tracescore.gate.evidence.totals import shown_verdict
from tracescore.gate.grading import grades
from tracescore.gate.replay import ScoringTask
from tracescore.gate.results import CELLS, SIDES, Case, Cell, MeasurementResult, OutputSet
from tracescore.gate.runner import GateResult

MAX_CASES = 200
MAX_CALLS = 50
MAX_TEXT = 1500

_LETTERS = {cell: letter for letter, cell in CELLS.items()}


class Distribution(NamedTuple):
    """How often a judge gave each score in one cell."""

    letter: str
    cell: Cell
    threshold: float
    counts: list[int]
    """Of first scorings from 1 to 5. Repeats would give the disputed cases more weight."""


class ShownCall(NamedTuple):
    """A tool call, shortened for the report."""

    name: str
    arguments: str
    result: str


class ShownRun(NamedTuple):
    """A run's request, calls and answer, shortened for the report."""

    source: OutputSet
    trace_id: str
    request: str
    calls: list[ShownCall]
    calls_left_out: int
    answer: str


class ShownMeasurement(NamedTuple):
    """One measurement's verdict and explanations in one cell."""

    measurement: str
    letter: str
    cell: Cell
    verdict: Label
    unstable: bool
    repeats: str
    explanations: list[str]


class ShownCase(NamedTuple):
    """A case or anchor that the report shows in detail."""

    name: str
    expected: str | None
    verdicts: dict[str, Label]
    in_band: bool
    runs: list[ShownRun]
    measurements: list[ShownMeasurement]


def distributions(gate_result: GateResult) -> dict[str, list[Distribution]]:
    found: dict[str, list[Distribution]] = {}
    cases = gate_result.replay.usable_cases("cases")
    for letter, cell in CELLS.items():
        for name, threshold in gate_result.gate.evaluators[cell.side].thresholds.items():
            scores = Counter(case.results[cell].repeats[0][name].score for case in cases)
            found.setdefault(name, []).append(Distribution(letter, cell, threshold, [scores[n] for n in range(1, 6)]))
    return found


def cases_to_show(gate_result: GateResult) -> tuple[list[ShownCase], int]:
    """Those named in a finding, then flipped cases and missed anchors; and how many more there are."""
    replay, decision = gate_result.replay, gate_result.decision
    named = [(each.finding.group, each.finding.case) for each in (*decision.reasons, *decision.cleared)]
    flipped = [(case.group, case.name) for case in replay.usable_cases("cases") if case.cells_disagree]
    missed = [("anchors", grade.anchor.id) for side in SIDES for grade in grades(replay, side) if grade.wrong]
    by_key: dict[object, Case] = {(case.group, case.name): case for case in replay.cases}
    chosen = [by_key[key] for key in dict.fromkeys([*named, *flipped, *missed]) if key in by_key]
    return [_shown(gate_result, case) for case in chosen[:MAX_CASES]], max(len(chosen) - MAX_CASES, 0)


def _shown(gate_result: GateResult, case: Case) -> ShownCase:
    measurements = [
        _shown_measurement(name, cell, result)
        for cell, run_result in case.results.items()
        for name, result in run_result.measurements.items()
    ]
    not_passing = {each.measurement for each in measurements if each.verdict is not Label.PASS or each.unstable}
    return ShownCase(
        case.name,
        gate_result.replay.anchors[case.name].expected if case.group == "anchors" else None,
        {_LETTERS.get(cell, cell.side): run_result.verdict for cell, run_result in case.results.items()},
        case.in_band,
        list(_runs(gate_result, case)),
        sorted(measurements, key=lambda each: (each.measurement not in not_passing, each.measurement)),
    )


def _shown_measurement(name: str, cell: Cell, result: MeasurementResult) -> ShownMeasurement:
    # One explanation for each kind of answer that the repeats gave.
    kinds = {(each.label, each.uncalled_tools): each for each in reversed(result.scorings)}
    explanations = [
        f"[{each.reason}] {each.explanation}" if each.reason else each.explanation for each in kinds.values()
    ]
    repeats = " ".join(str(each.score or each.label or "n/a") for each in result.scorings)
    letter = _LETTERS.get(cell, "")
    return ShownMeasurement(name, letter, cell, shown_verdict(result), result.unstable, repeats, explanations)


def _runs(gate_result: GateResult, case: Case) -> Iterator[ShownRun]:
    for source in case.sources:
        views = (gate_result.gate.run_for(ScoringTask(case.group, case.name, Cell(side, source))) for side in SIDES)
        if run := next((view for view in views if isinstance(view, Run)), None):
            calls = [
                ShownCall(_text(call.name), _text(call.arguments), _text(call.error or call.result))
                for call in run.tool_calls[:MAX_CALLS]
            ]
            left_out = len(run.tool_calls) - len(calls)
            yield ShownRun(source, run.trace_id, _text(run.input), calls, left_out, _text(run.output))


def _text(value: object) -> str:
    if value is None:
        return "(not captured)"
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=repr), MAX_TEXT)
