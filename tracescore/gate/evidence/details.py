"""What `report.html` shows beyond the record: score distributions, and cases in detail. No holdout case is shown."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracescore.common.text import storable
from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.score import Label
from tracescore.gate.case_runs import CaseRuns
from tracescore.gate.evidence.totals import shown_verdict
from tracescore.gate.grading import grades
from tracescore.gate.replay import ScoringTask
from tracescore.gate.results import CELLS, SIDES, Case, Cell, MeasurementResult, OutputSet, Scoring
from tracescore.gate.runner import GateResult
from tracescore.scorers.wording import counted

MAX_CASES = 200
MAX_TURNS = 20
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

    place: str
    """As in `turn 2 of 3`."""
    decides: list[str]
    """The measurements for which this turn is the worst."""
    trace_id: str
    request: str
    calls: list[ShownCall]
    calls_left_out: int
    answer: str


class ShownTurns(NamedTuple):
    """One release's run of a case, or the turns of its conversation."""

    source: OutputSet
    runs: list[ShownRun]
    left_out: int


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
    outputs: list[ShownTurns]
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
        list(_outputs(gate_result, case)),
        sorted(measurements, key=lambda each: (each.measurement not in not_passing, each.measurement)),
    )


def _shown_measurement(name: str, cell: Cell, result: MeasurementResult) -> ShownMeasurement:
    # One explanation for each kind of answer that the repeats gave.
    kinds = {(each.label, each.turn, each.uncalled_tools): each for each in reversed(result.scorings)}
    explanations = list(map(_explanation, kinds.values()))
    repeats = " ".join(str(each.score or each.label or "n/a") for each in result.scorings)
    letter = _LETTERS.get(cell, "")
    return ShownMeasurement(name, letter, cell, shown_verdict(result), result.unstable, repeats, explanations)


def _explanation(scoring: Scoring) -> str:
    text = f"[{scoring.reason}] {scoring.explanation}" if scoring.reason else scoring.explanation
    return f"Turn {scoring.turn}: {text}" if scoring.turn else text


def _outputs(gate_result: GateResult, case: Case) -> Iterator[ShownTurns]:
    for source in case.sources:
        cells = [Cell(side, source) for side in SIDES]
        views = [gate_result.gate.runs_for(ScoringTask(case.group, case.name, cell)) for cell in cells]
        scorable = [view for view in views if isinstance(view, CaseRuns)]
        # The view that shows the most, since one evaluator's data mapping may have lost calls.
        if view := max(scorable, key=lambda view: view.tool_call_count, default=None):
            runs, deciding = view.turns or view.conversations, _deciding_turns(case, cells)
            chosen = sorted(range(1, len(runs) + 1), key=lambda number: number not in deciding)[:MAX_TURNS]
            shown = [_shown_run(runs, number, deciding.get(number, set())) for number in sorted(chosen)]
            yield ShownTurns(source, shown, len(runs) - len(shown))


def _deciding_turns(case: Case, cells: Sequence[Cell]) -> dict[int, set[str]]:
    deciding: dict[int, set[str]] = {}
    for repeat in (repeat for cell in cells if cell in case.results for repeat in case.results[cell].repeats):
        for name, scoring in repeat.items():
            if scoring.turn:
                deciding.setdefault(scoring.turn, set()).add(name)
    return deciding


def _shown_run(runs: Sequence[Run], number: int, decides: set[str]) -> ShownRun:
    run = runs[number - 1]
    calls = [ShownCall(_text(call.name), _text(call.arguments), _result(call)) for call in run.tool_calls[:MAX_CALLS]]
    place = f"turn {number} of {len(runs)}" if len(runs) > 1 else "run"
    if number == 1 and run.earlier_turns:
        place += f", after {counted(len(run.earlier_turns), 'earlier turn')}"
    answer = "(none: it waits for a person)" if run.paused else _text(run.output)
    left_out = len(run.tool_calls) - len(calls)
    return ShownRun(place, sorted(decides), run.trace_id, _text(run.input), calls, left_out, answer)


def _result(call: ToolCall) -> str:
    return "(did not run)" if call.ran is False else _text(call.error or call.result)


def _text(value: object) -> str:
    if value is None:
        return "(not captured)"
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=repr), MAX_TEXT)
