"""Frozen outputs: a file or folder of runs, each named for its test case."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from tracescore.common.errors import UserError
from tracescore.common.text import printable, storable
from tracescore.core.otlp.span import Span
from tracescore.core.run import Run
from tracescore.core.run.decoding import decode
from tracescore.gate.results import Defect
from tracescore.receiver.files import read_traces, runs_in
from tracescore.receiver.files.folder import telemetry_files
from tracescore.scorers.manifests.manifest_set import Manifests

MISSING_CASE = Defect("missing_case", "there is no run for it")
_NO_RUN = Defect("unsupported_trace_type", "its trace holds no agent run whose root names the case")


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
        self._named = [self._names(list(decode(records)[0].values())) for _, records in self._traces]
        if not any(self._named):
            raise UserError(
                printable(f"{path}: no run has the attribute {case_attribute}; set it on each run's root span")
            )

    def cases(self, manifests: Manifests) -> dict[str, Run | Defect]:
        """Each case's run as these manifests map it, or why there is none."""
        found: dict[str, Run | Defect] = {}
        for names, runs in self._runs(manifests):
            for name, run in self._paired(names, runs):
                if name in found:
                    raise UserError(printable(f"{self.path}: the case '{name}' is repeated; keep one run of it"))
                found[name] = run
        return found

    def unnamed(self, manifests: Manifests) -> int:
        """How many runs are in traces that name no case, and so cannot be paired."""
        return sum(len(runs) for names, runs in self._runs(manifests, named=False))

    def _paired(self, names: Sequence[str], runs: Sequence[Run]) -> Sequence[tuple[str, Run | Defect]]:
        if named := [(name, run) for run in runs if run.root for name in self._names([run.root])]:
            return named
        # A framework makes the root span itself, so a test harness may only be able to name the span around it.
        if len(names) == len(runs) == 1 and runs[0].root:
            return [(names[0], runs[0])]
        return [(name, _NO_RUN) for name in names]

    def _runs(self, manifests: Manifests, *, named: bool = True) -> Iterator[tuple[list[str], list[Run]]]:
        for names, (trace_id, records) in zip(self._named, self._traces, strict=True):
            if bool(names) == named:
                yield names, runs_in(trace_id, records, manifests.selectors)

    def _names(self, spans: Sequence[Span]) -> list[str]:
        values = (span.get(self._attribute) for span in spans)
        names = {storable(str(value).strip(), 10_000) for value in values if isinstance(value, str | int)}
        return sorted(names - {""})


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


def scorable_or_defect(run: Run | Defect, manifests: Manifests) -> Run | Defect:
    """The run, unless a score of it would rest on evidence that is not there."""
    if isinstance(run, Defect):
        return run
    if manifests.for_run(run) is None:
        return Defect("unsupported_trace_type", f"no manifest is for its agent '{storable(run.agent or '', 100)}'")
    if lacks_tool_calls(run):
        return Defect("missing_tool_calls", "the model asked for a tool, and there is neither a span nor a result")
    return run


def lacks_tool_calls(run: Run) -> bool:
    return run.tool_calls_missing or any(
        call.span is None and call.result is None and call.error is None for call in run.tool_calls
    )
