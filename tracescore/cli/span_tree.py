"""A run's spans as an indented tree."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

import click

from tracescore.common.text import printable
from tracescore.core.calls import ModelCall, ToolCall
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Role, Span
from tracescore.core.run import Run

MAX_SPANS = 200
_MAX_INDENT = 60
_COLOURS = {Role.AGENT: "magenta", Role.MODEL: "cyan", Role.TOOL: "green"}


def shown(text: str, limit: int = 100) -> str:
    """Telemetry as one short, inert line."""
    return printable(text if len(text) <= limit else text[: limit - 1] + "…")


def tree_lines(run: Run) -> Iterator[str]:
    details = {call.span: _model_details(call) for call in run.model_calls}
    details |= {call.span: tool_details(call) for call in run.tool_calls if call.span}
    for branch, span in islice(_walk(run.spans, run.root), MAX_SPANS):
        role = click.style(f"[{span.role.name.lower()}]", fg=_COLOURS[span.role]) if span.role in _COLOURS else ""
        error = reader(span).error(span)
        failure = click.style(f"failed: {shown(error, 60)}", fg="red") if error else ""
        yield branch + "  ".join(filter(None, [shown(span.name, 60) or "(no name)", role, details.get(span), failure]))
    if len(run.spans) > MAX_SPANS:
        yield f"… and {len(run.spans) - MAX_SPANS:,} more spans; --json lists every call"


def tool_details(call: ToolCall) -> str:
    arguments = "arguments not captured" if call.arguments is None else _value(call.arguments)
    if call.ran is False:
        return f"{shown(call.name, 60)}({arguments}) did not run"
    if call.result is None:
        return f"{shown(call.name, 60)}({arguments})" + ("" if call.error else " → result not captured")
    return f"{shown(call.name, 60)}({arguments}) → {_value(call.result)}"


def _value(value: object) -> str:
    return shown(json.dumps(value, ensure_ascii=False), 60)


def _model_details(call: ModelCall) -> str:
    counts = (("in", call.input_tokens), ("out", call.output_tokens))
    tokens = ", ".join(f"{count:,} {side}" for side, count in counts if count is not None)
    return f"{shown(call.model or 'model not captured', 60)}, {tokens or 'tokens not captured'}"


def _walk(spans: Sequence[Span], root: Span | None) -> Iterator[tuple[str, Span]]:
    """Each span with the lines that lead to it, depth first."""
    ids = {span.span_id for span in spans}
    tops = [root] if root else [span for span in spans if span.parent_id not in ids] or spans[:1]
    children: dict[bytes, list[Span]] = {}
    for span in spans:
        if span is not tops[0]:
            children.setdefault(span.parent_id, []).append(span)
    pending = [(span, "", "") for span in reversed(tops)]
    while pending:
        span, branch, indent = pending.pop()
        yield branch, span
        indent = indent[-_MAX_INDENT:]
        for index, child in enumerate(reversed(children.get(span.span_id, []))):
            pending.append(
                (child, indent + "├─ ", indent + "│  ") if index else (child, indent + "└─ ", indent + "   ")
            )
