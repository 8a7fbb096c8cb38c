"""`gate run`, from pinned inputs to a decision."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tracescore.gate.case_runs import CaseRuns
from tracescore.gate.decision import Decision, decide
from tracescore.gate.inputs import Gate
from tracescore.gate.lock import Lock, verified_lock
from tracescore.gate.replay import ScoringTask, replay_cases
from tracescore.gate.results import Defect, Replay, Scorings
from tracescore.gate.rows.finding import Policy
from tracescore.gate.scoring import all_skipped, case_scorings
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool

ShowProgress = Callable[[str, Iterator[Scorings], int], Iterator[Scorings]]
"""Takes a step's name, its results and their number, and yields the results while it shows progress."""


class GateResult(NamedTuple):
    """One `gate run`: its inputs, its scores and its decision."""

    gate: Gate
    lock: Lock
    replay: Replay
    decision: Decision


def run_gate(gate: Gate, pool: ScorerPool, show_progress: ShowProgress) -> GateResult:
    lock, settings, tools = verified_lock(gate), gate.settings, gate.tools()
    cases = replay_cases(
        gate.cases(),
        settings.repeats,
        lambda step, tasks: show_progress(step, _score(gate, tasks, pool, tools), len(tasks)),
    )
    replay = Replay(cases, gate.anchors, list(gate.file_defects()))
    reviews = [review for review in settings.reviewed if review.lock == lock.digest]
    policy = Policy(set(settings.critical), settings.budget, gate.evaluators["current"].thresholds, reviews)
    return GateResult(gate, lock, replay, decide(replay, policy))


def _score(gate: Gate, tasks: Sequence[ScoringTask], pool: ScorerPool, tools: set[str]) -> Iterator[Scorings]:
    cases = [gate.runs_for(task) for task in tasks]
    work = ((run, case.manifest) for case in cases if isinstance(case, CaseRuns) for run in case.runs)
    scored = score_runs(work, pool, sampling=False)
    for task, case in zip(tasks, cases, strict=True):
        if isinstance(case, Defect):
            yield all_skipped(gate.evaluators[task.cell.side].manifest, case)
            continue
        anchor = gate.anchors[task.case] if task.group == "anchors" else None
        scores = [next(scored)[1] for _ in case.runs]
        yield case_scorings(case, scores, set(gate.settings.critical), tools, anchor)
