"""Frozen outputs: a file or folder of runs, each named for its test case."""

import hashlib
import json
from pathlib import Path

from tracescore.common.errors import UserError
from tracescore.common.text import printable
from tracescore.core.run import Run
from tracescore.core.run.decoding import decode
from tracescore.gate.case_runs import CaseRuns, Cases, RepeatedCase, Trace, case_names
from tracescore.gate.results import Defect
from tracescore.receiver.files import read_traces, runs_in
from tracescore.receiver.files.folder import telemetry_files
from tracescore.scorers.manifests.manifest_set import Manifests

MISSING_CASE = Defect("missing_case", "there is no run for it")


class Outputs:
    """One set of frozen runs. It is held as traces, since each evaluator's `root` decides which spans make a run."""

    def __init__(self, path: Path, case_attribute: str) -> None:
        self.path, self._attribute = path, case_attribute
        problems: list[str] = []
        self._traces = list(read_traces([path], problems.append))
        if not self._traces:
            raise UserError(f"{path}: this outputs {'folder' if path.is_dir() else 'file'} is empty")
        self.digest = f"sha256:{_folder_digest(path) if path.is_dir() else _file_digest(path)}"
        self.unreadable = [problem.removeprefix(f"{path}: ").removeprefix(f"{path}/") for problem in problems]
        self._named = [case_names(decode(records)[0].values(), case_attribute) for _, records in self._traces]
        if not any(self._named):
            raise UserError(
                printable(f"{path}: no run has the attribute {case_attribute}; set it on each run's root span")
            )

    def cases(self, manifests: Manifests) -> Cases:
        """Each case's runs as these manifests map them, or why there are none."""
        traces = (
            Trace(names, runs_in(trace_id, records, manifests.selectors))
            for names, (trace_id, records) in zip(self._named, self._traces, strict=True)
        )
        try:
            return Cases(traces, manifests, self._attribute)
        except RepeatedCase as name:
            advice = "keep one run of it, or one conversation whose turns share an id that no other attempt has"
            raise UserError(printable(f"{self.path}: the case '{name}' is repeated; {advice}")) from None


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(printable(f"{path}: {error.strerror}")) from None


def _folder_digest(folder: Path) -> str:
    """Of the names and bytes of the files that are read, so that a README beside them may change."""
    files = {
        path.relative_to(folder).as_posix(): _file_digest(path) for path in telemetry_files(folder) if path.is_file()
    }
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()


def scorable_or_defect(case: CaseRuns | Defect) -> CaseRuns | Defect:
    """The case, unless a score of it would rest on evidence that is not there."""
    if isinstance(case, Defect):
        return case
    for number, run in enumerate(case.turns, 1):
        if why := why_tool_calls_are_lacking(run):
            return Defect("missing_tool_calls", f"in turn {number}, {why}" if len(case.turns) > 1 else why)
    return case


def why_tool_calls_are_lacking(run: Run) -> str | None:
    """A call that waits for approval, or was denied, rightly has neither a span nor a result."""
    gap = run.gap("tool_calls") if run.tool_calls_missing else None
    if gap and (run.delegates or run.delegates_partial):
        return gap.why
    spanless = (call for call in run.own_calls if call.span is None and call.ran is not False)
    unanswered = any(call.result is None and call.error is None for call in spanless)
    if gap or unanswered or any(call.ran is None for turn in run.delegates for call in turn.tool_calls):
        return "the model asked for a tool, and there is neither a span nor a result"
    return None
