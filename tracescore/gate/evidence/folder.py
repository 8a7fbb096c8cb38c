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
from tracescore.gate.evidence.tallies import CONFUSION, Json
from tracescore.gate.runner import Outcome

# The decision is written last, so that it is never there without its evidence.
FILES = ("scores.jsonl", "report.html", "summary.md", "junit.xml", "decision.json")


def clear_evidence(folder: Path) -> None:
    """Done before anything else, so that a run that stops early does not leave an older promotion behind."""
    with _explained(folder):
        for name in reversed(FILES) if folder.exists() else ():
            (folder / name).unlink(missing_ok=True)


def prepare_folder(folder: Path) -> None:
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)


def write_evidence(folder: Path, outcome: Outcome, record: Json) -> None:
    contents = (
        "".join(json.dumps(row) + "\n" for row in score_rows(outcome)),
        _report(outcome, record),
        summary(record),
        junit(record, outcome.replay),
        json.dumps(record, indent=2) + "\n",
    )
    with _explained(folder):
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


def _report(outcome: Outcome, record: Json) -> str:
    cases, more_cases = details.cases_worth_a_look(outcome)
    return _template().render(
        record=record,
        changed=what_changed(record),
        confusion_keys=CONFUSION,
        distributions=details.distributions(outcome),
        cases=cases,
        more_cases=more_cases,
    )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write the evidence to {folder}: {error.strerror}") from None
