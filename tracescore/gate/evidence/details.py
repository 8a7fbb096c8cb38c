"""What `report.html` shows beyond the record: score distributions, and the cases worth a look. Never a holdout's."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tracescore.common.text import storable
from tracescore.core.run import Run
from tracescore.core.score import Label
from tracescore.gate.evidence.tallies import shown_verdict
from tracescore.gate.grading import grades
from tracescore.gate.replay import Job
from tracescore.gate.results import CELLS, SIDES, Case, Cell, Reading, Source
from tracescore.gate.runner import Outcome

MAX_CASES = 200
MAX_CALLS = 50
MAX_TEXT = 1500

_LETTERS = {cell: letter for letter, cell in CELLS.items()}


class Distribution(NamedTuple):
    letter: str
    cell: Cell
    threshold: float
    counts: list[int]
    """Of first scorings from 1 to 5. Repeats would give the disputed cases more weight."""


class ShownCall(NamedTuple):
    name: str
    arguments: str
    result: str


class ShownRun(NamedTuple):
    source: Source
    trace_id: str
    request: str
    calls: list[ShownCall]
    calls_left_out: int
    answer: str


class ShownReading(NamedTuple):
    measurement: str
    letter: str
    cell: Cell
    verdict: Label
    wavers: bool
    repeats: str
    explanations: list[str]


class ShownCase(NamedTuple):
    name: str
    expected: str | None
    verdicts: dict[str, Label]
    in_band: bool
    runs: list[ShownRun]
    readings: list[ShownReading]


def distributions(outcome: Outcome) -> dict[str, list[Distribution]]:
    found: dict[str, list[Distribution]] = {}
    cases = outcome.replay.sound("cases")
    for letter, cell in CELLS.items():
        for name, threshold in outcome.gate.evaluators[cell.side].thresholds.items():
            scores = Counter(case.sheets[cell].repeats[0][name].score for case in cases)
            found.setdefault(name, []).append(Distribution(letter, cell, threshold, [scores[n] for n in range(1, 6)]))
    return found


def cases_worth_a_look(outcome: Outcome) -> tuple[list[ShownCase], int]:
    """Those named in a finding, then flipped cases and missed anchors; and how many more there are."""
    replay, decision = outcome.replay, outcome.decision
    named = [(each.finding.group, each.finding.case) for each in (*decision.reasons, *decision.cleared)]
    flipped = [(case.group, case.name) for case in replay.sound("cases") if case.cells_disagree]
    missed = [("anchors", grade.anchor.id) for side in SIDES for grade in grades(replay, side) if grade.wrong]
    by_key: dict[object, Case] = {(case.group, case.name): case for case in replay.cases}
    chosen = [by_key[key] for key in dict.fromkeys([*named, *flipped, *missed]) if key in by_key]
    return [_shown(outcome, case) for case in chosen[:MAX_CASES]], max(len(chosen) - MAX_CASES, 0)


def _shown(outcome: Outcome, case: Case) -> ShownCase:
    readings = [
        _reading(name, cell, reading) for cell, sheet in case.sheets.items() for name, reading in sheet.readings.items()
    ]
    troubled = {each.measurement for each in readings if each.verdict is not Label.PASS or each.wavers}
    return ShownCase(
        case.name,
        outcome.replay.anchors[case.name].expected if case.group == "anchors" else None,
        {_LETTERS.get(cell, cell.side): sheet.verdict for cell, sheet in case.sheets.items()},
        case.in_band,
        list(_runs(outcome, case)),
        sorted(readings, key=lambda each: (each.measurement not in troubled, each.measurement)),
    )


def _reading(name: str, cell: Cell, reading: Reading) -> ShownReading:
    # One explanation for each kind of answer that the repeats gave.
    kinds = {(each.label, each.uncalled_tools): each for each in reversed(reading.scorings)}
    explanations = [
        f"[{each.reason}] {each.explanation}" if each.reason else each.explanation for each in kinds.values()
    ]
    repeats = " ".join(str(each.score or each.label or "n/a") for each in reading.scorings)
    letter = _LETTERS.get(cell, "")
    return ShownReading(name, letter, cell, shown_verdict(reading), reading.wavers, repeats, explanations)


def _runs(outcome: Outcome, case: Case) -> Iterator[ShownRun]:
    for source in case.sources:
        views = (outcome.gate.run_for(Job(case.group, case.name, Cell(side, source))) for side in SIDES)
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
