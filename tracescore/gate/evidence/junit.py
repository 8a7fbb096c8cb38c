"""`junit.xml`: a test for the decision, and one for each case and anchor. Only findings fail them."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tracescore.common.text import printable
from tracescore.gate.decision import Action
from tracescore.gate.evidence.summary import terminal_lines
from tracescore.gate.evidence.totals import Json
from tracescore.gate.results import Replay


def junit(record: Json, replay: Replay) -> str:
    stopped = record["decision"] != Action.PROMOTE
    findings: dict[tuple[str | None, str | None], list[str]] = {}
    for reason in record["reasons"]:
        group, measurement = reason.get("group"), reason.get("measurement")
        line = f"{reason['code']}{f' ({measurement})' if measurement else ''}: {reason['sentence']}"
        findings.setdefault((group, reason.get("case")), []).append(line)

    suite = Element("testsuite", name="tracescore gate", timestamp=record["decided_at"])
    _add(suite, "gate", "decision", list(terminal_lines(record)) if stopped else [])
    for case in replay.cases:
        if case.group != "holdout":
            _add(suite, f"gate.{case.group}", case.name, findings.get((case.group, case.name), []))
    if record["holdout"]:
        _add(suite, "gate", "holdout", findings.get(("holdout", None), []))
    suite.attrib |= {"tests": str(len(suite)), "failures": str(len(suite.findall("*/failure"))), "errors": "0"}
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(suite: Element, group: str, name: str, problems: Sequence[str]) -> None:
    # XML cannot hold control characters, even escaped.
    test = SubElement(suite, "testcase", classname=group, name=printable(name))
    if problems:
        SubElement(test, "failure", message=printable(problems[0])).text = "\n".join(map(printable, problems))
