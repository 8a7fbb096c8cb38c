"""A run as JSON, which is what `tracescore inspect --json` prints."""

from dataclasses import fields
from typing import Any

from tracescore.core.calls import ModelCall, ToolCall
from tracescore.core.run import Run

_FACTS = (
    *("trace_id", "span_id", "agent", "convention", "outcome", "input", "output"),
    *("input_tokens", "output_tokens", "cost_usd", "duration_s"),
)


def run_document(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _FACTS} | {
        "model_calls": [_call(call) for call in run.model_calls],
        "tool_calls": [_call(call) for call in run.tool_calls],
    }


def _call(call: ModelCall | ToolCall) -> dict[str, Any]:
    facts = {field.name: getattr(call, field.name) for field in fields(call) if field.name != "span"}
    return facts | {"span_id": call.span.span_id.hex() if call.span else None}
