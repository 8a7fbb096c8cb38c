"""`gate run`, from pinned inputs to a decision."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tracescore.core.run import Run
from tracescore.gate.decision import Decision, decide
from tracescore.gate.inputs import Gate
from tracescore.gate.lock import Lock, verified_lock
from tracescore.gate.replay import Job, replay_cases
from tracescore.gate.results import Defect, Replay, Scorings
from tracescore.gate.rows.finding import Policy
from tracescore.gate.scoring import all_skipped, scorings_of
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool

Watch = Callable[[str, Iterator[Scorings], int], Iterator[Scorings]]
"""Passes a step's results through, given its name and their number, so that it can show progress."""


class Outcome(NamedTuple):
    gate: Gate
    lock: Lock
    replay: Replay
    decision: Decision


def run_gate(gate: Gate, pool: ScorerPool, watch: Watch) -> Outcome:
    lock, settings, tools = verified_lock(gate), gate.settings, gate.tools()
    cases = replay_cases(
        gate.cases(), settings.repeats, lambda step, jobs: watch(step, _score(gate, jobs, pool, tools), len(jobs))
    )
    replay = Replay(cases, gate.anchors, list(gate.file_defects()))
    reviews = [review for review in settings.reviewed if review.lock == lock.digest]
    policy = Policy(set(settings.critical), settings.budget, gate.evaluators["current"].thresholds, reviews)
    return Outcome(gate, lock, replay, decide(replay, policy))


def _score(gate: Gate, jobs: Sequence[Job], pool: ScorerPool, tools: set[str]) -> Iterator[Scorings]:
    work = [(gate.run_for(job), gate.evaluators[job.cell.side].manifest) for job in jobs]
    scored = score_runs(((run, manifest) for run, manifest in work if isinstance(run, Run)), pool, sampling=False)
    for job, (run, manifest) in zip(jobs, work, strict=True):
        if isinstance(run, Defect):
            yield all_skipped(manifest, run)
            continue
        dimensions = gate.anchors[job.case].critical_dimensions if job.group == "anchors" else ()
        yield scorings_of(run, manifest, next(scored)[1], {*gate.settings.critical, *dimensions}, tools)
