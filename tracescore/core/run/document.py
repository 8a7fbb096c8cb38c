"""A run as JSON, which is what `tracescore inspect --json` prints."""

from dataclasses import asdict
from typing import Any

from tracescore.core.calls import ModelCall, ToolCall
from tracescore.core.conventions.payloads import json_value
from tracescore.core.run.run import Run

_FACTS = (
    *("trace_id", "span_id", "agent", "convention", "outcome", "paused", "input", "output"),
    *("input_tokens", "output_tokens", "cost_usd", "estimated_cost_usd", "duration_s"),
    *("conversation_id", "resumes"),
)
_MODEL_CALL = ("model", "provider", "input_tokens", "output_tokens", "cost_usd", "stopped_for_tools", "error")
_TOOL_CALL = ("name", "call_id", "arguments", "result", "error", "ran")


def run_document(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _FACTS} | {
        "model_calls": [_call(call, _MODEL_CALL) for call in run.model_calls],
        "tool_calls": _tool_calls(run.tool_calls),
        "earlier_tool_calls": _tool_calls(run.earlier_tool_calls),
        "messages": [asdict(message) for message in run.messages],
        "history": [asdict(message) for message in run.history],
        "resource": json_value(run.resource),
        "gaps": {fact: gap._asdict() for fact, gap in run.gaps.items()},
    }


def _tool_calls(calls: list[ToolCall]) -> list[dict[str, Any]]:
    return [
        _call(call, _TOOL_CALL) | {"data": json_value(call.data), "index": index} for index, call in enumerate(calls)
    ]


def _call(call: ModelCall | ToolCall, fields: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(call, name) for name in fields} | {"span_id": call.span.span_id.hex() if call.span else None}
