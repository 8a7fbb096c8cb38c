"""The four-way replay: which runs are scored by which evaluator, and how often."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tracescore.gate.results import SIDES, Case, Cell, Group, RunResult, Scorings


class ScoringTask(NamedTuple):
    """One case's run, to be scored by one evaluator."""

    group: Group
    case: str
    cell: Cell


ScoreTasks = Callable[[str, Sequence[ScoringTask]], Iterable[Scorings]]
"""Takes the step's name and its tasks, and scores each task once, in order."""


def replay_cases(cases: Sequence[Case], repeats: int, score: ScoreTasks) -> list[Case]:
    """Fill in the results. Anchors are scored `repeats` times; other cases only if their four cells disagree."""
    repeats_by_task: dict[ScoringTask, list[Scorings]] = defaultdict(list)

    def scored(step: str, chosen: Sequence[Case], times: int) -> Mapping[Case, Case]:
        tasks = [task for case in chosen for _ in range(times) for task in _tasks(case)]
        for task, scorings in zip(tasks, score(step, tasks) if tasks else (), strict=True):
            repeats_by_task[task].append(scorings)
        return {
            case: replace(case, results={task.cell: RunResult(repeats_by_task[task]) for task in _tasks(case)})
            for case in chosen
        }

    scorable = [case for case in cases if not case.defects]
    anchors = scored("Scoring the anchors", [case for case in scorable if case.group == "anchors"], repeats)
    once = scored("Scoring the four cells", [case for case in scorable if case.group != "anchors"], 1)
    disputed = [case for case, first in once.items() if first.cells_disagree and not first.skipped_by_both]
    done = {**anchors, **once, **scored("Repeating where the cells disagree", disputed, repeats - 1)}
    return [done.get(case, case) for case in cases]


def _tasks(case: Case) -> list[ScoringTask]:
    return [ScoringTask(case.group, case.name, Cell(side, source)) for source in case.sources for side in SIDES]
