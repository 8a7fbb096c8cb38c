"""The four-way replay: which runs are scored by which evaluator, and how often."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tracescore.gate.results import SIDES, Case, Cell, Group, Scorings, Sheet


class Job(NamedTuple):
    group: Group
    case: str
    cell: Cell


ScoreJobs = Callable[[str, Sequence[Job]], Iterable[Scorings]]
"""Is given what the step is called, and gives a fresh pass for each job, in order."""


def replay_cases(cases: Sequence[Case], repeats: int, score: ScoreJobs) -> list[Case]:
    """Fill in the sheets. Anchors are scored `repeats` times; other cases only if their four cells disagree."""
    passes: dict[Job, list[Scorings]] = defaultdict(list)

    def scored(step: str, chosen: Sequence[Case], times: int) -> Mapping[Case, Case]:
        jobs = [job for case in chosen for _ in range(times) for job in _jobs(case)]
        for job, scorings in zip(jobs, score(step, jobs) if jobs else (), strict=True):
            passes[job].append(scorings)
        return {case: replace(case, sheets={job.cell: Sheet(passes[job]) for job in _jobs(case)}) for case in chosen}

    scorable = [case for case in cases if not case.defects]
    anchors = scored("Scoring the anchors", [case for case in scorable if case.group == "anchors"], repeats)
    once = scored("Scoring the four cells", [case for case in scorable if case.group != "anchors"], 1)
    disputed = [case for case, first in once.items() if first.cells_disagree and not first.unmeasurable]
    done = {**anchors, **once, **scored("Repeating where the cells disagree", disputed, repeats - 1)}
    return [done.get(case, case) for case in cases]


def _jobs(case: Case) -> list[Job]:
    return [Job(case.group, case.name, Cell(side, source)) for source in case.sources for side in SIDES]
