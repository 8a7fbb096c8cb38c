"""`summary.md`, for a pull request, and the same in short for a terminal."""

import re
from collections.abc import Iterator

from tracescore.common.text import printable
from tracescore.gate.evidence.totals import Json

MAX_REASONS = 25


def what_changed(record: Json) -> str:
    names = [name if name == "ingestion" else f"the {name}" for name in record["changed"]]
    return " and ".join(names) or "nothing"


def place(reason: Json) -> str:
    """Where a finding is, as in `anchor vague_summary, quality`."""
    kind = {"anchors": "anchor ", "holdout": "holdout"}.get(reason.get("group", ""), "")
    return ", ".join(filter(None, (kind + reason.get("case", ""), reason.get("measurement"))))


def rate(cell: Json) -> str:
    if cell["pass_rate"] is None:
        return "no verdicts"
    low, high = cell["interval"]
    return f"{cell['pass']} of {cell['pass'] + cell['fail']} pass ({low:.0%} to {high:.0%})"


def terminal_lines(record: Json) -> Iterator[str]:
    yield f"{record['decision'].upper()} (row {record['row']}). What changed: {what_changed(record)}."
    for reason in record["reasons"][:MAX_REASONS]:
        where = f" ({place(reason)})" if place(reason) else ""
        yield printable(f"  {reason['code']}{where}: {reason['sentence']}")
    if (more := len(record["reasons"]) - MAX_REASONS) > 0:
        yield f"  and {more:,} more"
    yield f"Next: {record['next_step']}"


def summary(record: Json) -> str:
    labels = {role: bundle["labels"] for role, bundle in record["bundles"].items()}
    lines = [
        f"## Release gate: {record['decision']}\n",
        f"**What changed:** {what_changed(record)}.\n",
        f"**Next:** {record['next_step']}\n",
        *_findings(record),
        *_cells(record, "Cases", labels),
        *(_cells(record["holdout"], "Holdout", labels) if record["holdout"] else ()),
        *(
            f"- The {side} evaluator gets {totals['wrong']} of {totals['anchors']} anchors wrong. {totals['limit']}"
            for side, totals in record["anchors"].items()
        ),
        *(f"- {_text(note)}" for note in record["notes"]),
        f"\nRanges are 95% Wilson intervals. Lock: `{record['lock']}`",
    ]
    return "\n".join(lines) + "\n"


def _findings(record: Json) -> Iterator[str]:
    reasons = [*record["reasons"], *record["cleared"]]
    if reasons:
        yield "| Row | Code | Where | Finding |\n|---|---|---|---|"
    for reason in reasons[:MAX_REASONS]:
        cleared = f" Cleared by {reason['reviewer']}." if "reviewer" in reason else ""
        sentence = _text(reason["sentence"] + cleared)
        yield f"| {reason['row']} | `{reason['code']}` | {_text(place(reason))} | {sentence} |"
    yield f"\n{len(reasons) - MAX_REASONS:,} more are in `report.html`.\n" if len(reasons) > MAX_REASONS else ""


def _cells(totals: Json, title: str, labels: Json) -> Iterator[str]:
    previous, current = (_text(labels[f"{side}_evaluator"]["evaluator_config"]) for side in ("previous", "current"))
    yield f"| {title} | Previous evaluator ({previous}) | Current evaluator ({current}) |\n|---|---|---|"
    for source, letters in (("baseline", "AB"), ("candidate", "CD")):
        cells = " | ".join(f"{letter}: {rate(totals['cells'][letter])}" for letter in letters)
        yield f"| {source.capitalize()} ({_text(labels[source]['release'])}) | {cells} |"
    yield ""


def _text(untrusted: str) -> str:
    """Stays text in Markdown: no markup, link or mention, and no way out of a table's cell."""
    escaped = re.sub(r"[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(untrusted))
    return re.sub(r"@|:(?=//)|(?<=www)\.", "\\g<0>\u200b", escaped)
