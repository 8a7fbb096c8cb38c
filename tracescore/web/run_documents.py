"""Runs and turns as JSON documents. What is safe is listed, so that a new field stays hidden until it is named here."""

from collections.abc import Sequence

from tracescore.core.calls import ToolCall
from tracescore.core.conventions import reader
from tracescore.core.otlp.span import Span
from tracescore.core.run import Run
from tracescore.core.run.conversation import Conversation
from tracescore.core.run.turn import Turn
from tracescore.core.score import Scope
from tracescore.web.documents import Document, Documents

MAX_LISTED = 50
"""Of a run's failed model calls, and of a turn's messages and tool calls."""

_RUN_FACTS = ("convention", "outcome", "paused", "input_tokens", "output_tokens", "cost_usd", "duration_s")
_RUN_CONTENT = ("input", "output")
_TOOL_FACTS = ("name", "call_id", "error", "ran")
_TOOL_CONTENT = ("arguments", "result")


def run_document(documents: Documents, run: Run, shown: slice) -> Document:
    """`shown` picks the tool calls."""
    failed = [(position, call) for position, call in enumerate(run.model_calls, 1) if call.error]
    return _pick(documents, run, _RUN_FACTS, _RUN_CONTENT) | {
        "scope": Scope.CONVERSATION if isinstance(run, Conversation) else Scope.RUN,
        "error": _error(run),
        "model_call_count": len(run.model_calls),
        "failed_model_call_count": len(failed),
        "failed_model_calls": [
            {"position": position, "model": call.model, "error": call.error, **_span(documents, run, call.span)}
            for position, call in failed[-MAX_LISTED:]
        ],
        "tool_call_count": len(run.tool_calls),
        "tool_calls": _tool_calls(documents, run, run.tool_calls[shown]),
    }


def turn_document(documents: Documents, turn: Turn) -> Document:
    document = {
        "outcome": "error" if turn.failure else "ok",
        "paused": turn.paused,
        "duration_s": max(turn.end_ns - turn.start_ns, 0) / 1e9,
        "tool_call_count": len(turn.tool_calls),
        "tool_calls": _tool_calls(documents, turn, turn.tool_calls[:MAX_LISTED]),
    }
    return document | _pick(documents, turn, (), _RUN_CONTENT)


def _tool_calls(documents: Documents, run: Run | Turn, calls: Sequence[ToolCall]) -> list[Document]:
    return [_pick(documents, call, _TOOL_FACTS, _TOOL_CONTENT) | _span(documents, run, call.span) for call in calls]


def _span(documents: Documents, run: Run | Turn, span: Span | None) -> Document:
    return {
        "span_id": span and span.span_id.hex(),
        "duration_s": span and max(span.end_ns - span.start_ns, 0) / 1e9,
        "trace_url": span and documents.link(run.trace_id, span.span_id.hex()),
    }


def _error(run: Run) -> Document | None:
    """The error's type, and never its message, which can quote content."""
    ending = run.ending
    if not ending.failure:
        return None
    spans = {"agent": ending.last_agent, "last model call": ending.last_model, "last step": ending.failed_step}
    span = spans.get(ending.failure) or run.root
    name = span and (reader(span).error(span) or next(reversed(span.exceptions), None))
    return {"type": name or "error", "shown_by": ending.failure}


def _pick(documents: Documents, source: object, facts: tuple[str, ...], content: tuple[str, ...]) -> Document:
    return {key: getattr(source, key) for key in (facts + content if documents.show_content else facts)}
