"""The folder that holds one decision's evidence."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from tracescore.common.errors import UserError
from tracescore.gate.evidence import details
from tracescore.gate.evidence.junit import junit
from tracescore.gate.evidence.record import score_rows
from tracescore.gate.evidence.summary import place, rate, summary, what_changed
from tracescore.gate.evidence.totals import CONFUSION, Json
from tracescore.gate.runner import GateResult

# The decision is written last, so that it is never there without its evidence.
FILES = ("scores.jsonl", "report.html", "summary.md", "junit.xml", "decision.json")


def clear_evidence(folder: Path) -> None:
    """Done before anything else, so that a run that stops early does not leave an older promotion behind."""
    with _os_errors_as_user_errors(folder):
        for name in reversed(FILES) if folder.exists() else ():
            (folder / name).unlink(missing_ok=True)


def prepare_folder(folder: Path) -> None:
    with _os_errors_as_user_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)


def write_evidence(folder: Path, gate_result: GateResult, record: Json) -> None:
    contents = (
        "".join(json.dumps(row) + "\n" for row in score_rows(gate_result)),
        _report(gate_result, record),
        summary(record),
        junit(record, gate_result.replay),
        json.dumps(record, indent=2) + "\n",
    )
    with _os_errors_as_user_errors(folder):
        for name, content in zip(FILES, contents, strict=True):
            (folder / name).write_text(content, encoding="utf-8", errors="replace")


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"place": place, "rate": rate, "percent": "{:.0%}".format}
    return environment.get_template("report.html")


def _report(gate_result: GateResult, record: Json) -> str:
    cases, more_cases = details.cases_to_show(gate_result)
    return _template().render(
        record=record,
        changed=what_changed(record),
        confusion_keys=CONFUSION,
        distributions=details.distributions(gate_result),
        cases=cases,
        more_cases=more_cases,
    )


@contextmanager
def _os_errors_as_user_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write the evidence to {folder}: {error.strerror}") from None
