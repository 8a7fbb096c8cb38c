"""Everything that a `gate.yaml` names, read and checked. Whatever is unusable raises UserError."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tracescore.common.text import did_you_mean
from tracescore.common.yaml_file import Place, YamlFile
from tracescore.core.run import Run
from tracescore.gate.anchors import AnchorSet
from tracescore.gate.case_runs import CaseRuns
from tracescore.gate.evaluator import Evaluator
from tracescore.gate.frozen import MISSING_CASE, Outputs, scorable_or_defect
from tracescore.gate.replay import ScoringTask
from tracescore.gate.results import SIDES, Case, Cell, Defect, Group, OutputSet, Side
from tracescore.gate.settings import GateSettings, ReleaseSettings
from tracescore.scorers.wording import counted

_DROPS_CALLS = Defect("missing_tool_calls", "this data mapping drops tool calls that the previous one reads")


class Gate:
    """A `gate.yaml` with its evaluators, anchors and frozen runs loaded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        file = YamlFile(path)
        self.settings = settings = file.parse(GateSettings)
        self.releases: dict[OutputSet, ReleaseSettings] = {
            "baseline": settings.baseline,
            "candidate": settings.candidate,
        }
        self.evaluators: dict[Side, Evaluator] = {
            "previous": Evaluator(settings.previous_evaluator),
            "current": Evaluator(settings.current_evaluator),
        }
        anchor_file = YamlFile(settings.anchors)
        self.anchor_set = anchor_file.parse(AnchorSet)
        self.anchors = {anchor.id: anchor for anchor in self.anchor_set.cases}
        self._check_names(file, ["critical"], settings.critical)
        for index, anchor in enumerate(self.anchor_set.cases):
            self._check_names(anchor_file, ["cases", index, "critical_dimensions"], anchor.critical_dimensions)
        self.outputs = {key: Outputs(path, settings.case_attribute) for key, path in self._output_paths()}
        self._cases = {
            (group, Cell(side, source)): outputs.cases(self.evaluators[side].manifests)
            for (group, source), outputs in self.outputs.items()
            for side in SIDES
        }
        self._found = {
            ScoringTask(group, name, cell): case
            for (group, cell), cases in self._cases.items()
            for name, case in cases.by_name.items()
        }
        self._check_holdout(anchor_file)

    def runs_for(self, task: ScoringTask) -> CaseRuns | Defect:
        """The case's runs as the task's evaluator maps them."""
        now = scorable_or_defect(self._found.get(task, MISSING_CASE))
        before = self._found.get(task._replace(cell=task.cell._replace(side="previous")))
        if isinstance(now, CaseRuns) and isinstance(before, CaseRuns) and now.tool_call_count < before.tool_call_count:
            return _DROPS_CALLS
        return now

    def runs(self, group: Group | None = None, cell: Cell | None = None) -> list[Run]:
        """Single runs, turns and whole conversations."""
        found = (
            case for task, case in self._found.items() if group in (None, task.group) and cell in (None, task.cell)
        )
        return [run for case in found if isinstance(case, CaseRuns) for run in case.runs]

    def unseen_runs(self) -> int:
        """How many runs of other agents in the candidate's outputs the current evaluator does not look at."""
        return self._cases["cases", Cell("current", "candidate")].unseen

    def cases(self) -> list[Case]:
        """Not yet scored. A case that only one release has is listed too, with its defect."""
        named = dict.fromkeys((task.group, task.case) for task in self._found if task.group != "anchors")
        blank = [*(Case(name, "anchors") for name in self.anchors), *(Case(name, group) for group, name in named)]
        return [Case(case.name, case.group, defects=dict(self._defects(case))) for case in blank]

    def file_defects(self) -> Iterator[Defect]:
        for (group, source), outputs in self.outputs.items():
            name = outputs.path.name
            problems = outputs.unreadable
            if problems and group == "holdout" and outputs.path.is_dir():
                # Its files may be named after their cases, which the evidence must not name.
                problems = ["`tracescore inspect` says which files"]
            for problem in problems:
                yield Defect("unreadable_line", f"Part of {name} cannot be read, and may hold any span: {problem}")
            if group != "anchors" and (count := self._cases[group, Cell("current", source)].unnamed):
                yield Defect(
                    "missing_case", f"{name} has {counted(count, 'run')} with no {self.settings.case_attribute}"
                )

    def tools(self) -> set[str]:
        """Every tool that some frozen run called or was offered."""
        runs = self.runs()
        return {name for run in runs for name in (*run.tool_definitions, *(call.name for call in run.tool_calls))}

    def _defects(self, case: Case) -> Iterator[tuple[OutputSet, Defect]]:
        for source in case.sources:
            previous, current = (
                self.runs_for(ScoringTask(case.group, case.name, Cell(side, source))) for side in SIDES
            )
            if isinstance(previous, Defect) and isinstance(current, Defect):
                yield source, previous

    def _output_paths(self) -> Iterator[tuple[tuple[Group, OutputSet], Path]]:
        yield ("anchors", "anchor"), self.anchor_set.outputs
        for source, release in self.releases.items():
            yield ("cases", source), release.outputs
            if release.holdout:
                yield ("holdout", source), release.holdout

    def _check_names(self, file: YamlFile, place: Place, names: Iterable[str]) -> None:
        known = {name for evaluator in self.evaluators.values() for name in evaluator.measurements}
        for index, name in enumerate(names):
            if name not in known:
                problem = f"neither evaluator has a measurement named '{name}'{did_you_mean(name, known)}"
                raise file.error([*place, index], problem)

    def _check_holdout(self, anchor_file: YamlFile) -> None:
        held_out = {(run.trace_id, run.span_id) for run in self.runs("holdout")}
        for task, case in self._found.items():
            runs = case.runs if task.group == "anchors" and isinstance(case, CaseRuns) else ()
            if any((run.trace_id, run.span_id) in held_out for run in runs):
                problem = f"the run of '{task.case}' is also in a holdout, which must share no run with the anchors"
                raise anchor_file.error(["outputs"], problem)
