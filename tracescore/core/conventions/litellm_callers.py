"""Other libraries' spans on which LiteLLM has written. By default it sums up each call on the span that made it.

The span then holds the tokens and messages of its last call only, and one success makes its status OK for good.
"""

from collections.abc import Sequence

from tracescore.core.calls import Messages, Usage
from tracescore.core.conventions.base import HiddenCalls, is_failure
from tracescore.core.conventions.genai import GenAI
from tracescore.core.otlp.span import LogRecord, Role, Span

CALL_ID, RAW_SPAN = "litellm.call_id", "raw_gen_ai_request"
CHAT_CALLS = ("completion", "responses", "anthropic_messages", "generate_content", "generate_content_stream", "chat")
"""How the types of call end. The asynchronous ones have an `a` in front."""
OVERWRITTEN = HiddenCalls(
    "LiteLLM wrote each model call over the one before, on the caller's span",
    "set USE_OTEL_LITELLM_REQUEST_SPAN=true in the agent",
)


class MayCallLiteLLM(GenAI):
    """A dialect whose own attributes still say what such a span is. What LiteLLM added is not read as the span's."""

    def relate(self, spans: Sequence[Span]) -> None:
        """A caller is related to the spans of its calls. With message logging off it has none, and stands for them."""
        callers = [span for span in spans if span.convention is self and CALL_ID in span.values]
        calls: dict[bytes, list[Span]] = {}
        for span in spans if callers else ():
            if span.role is Role.MODEL or span.name == RAW_SPAN:
                calls.setdefault(span.parent_id, []).append(span)
        for span in callers:
            if span.role is Role.MODEL:
                continue  # It is one call, so the summary is its own.
            span.related = calls.get(span.span_id, (span,))
            if (
                span.role is Role.OTHER
                and stands_for_calls(span)
                and span.text("llm.request.type").endswith(CHAT_CALLS)
            ):
                span.role = Role.MODEL

    def hidden_calls(self, span: Span) -> HiddenCalls | None:
        return OVERWRITTEN if stands_for_calls(span) and span.role is not Role.TOOL else None

    def usage(self, span: Span) -> Usage:
        return Usage() if _is_caller(span) else super().usage(span)

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        return None if _is_caller(span) else super().sent(span, logs)

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        return None if _is_caller(span) else super().received(span, logs)

    def error(self, span: Span) -> str | None:
        return caller_error(span, super().error(span)) if _is_caller(span) else super().error(span)


def has_own_dialect(caller: Span) -> bool:
    """Whether a span that holds LiteLLM's attributes was made by a library which says what it is."""
    is_traced_function = caller.origin.scope_name in ("langfuse-sdk", "mlflow.tracing.provider")
    return is_traced_function or ("traceloop.span.kind" in caller.values and CALL_ID in caller.values)


def caller_error(span: Span, recorded: str | None) -> str | None:
    """An exception counts unless a call succeeded after it. What was `recorded` may have outlasted a retry."""
    raised = span.exceptions[-1:]
    last_call_ns = max((call.end_ns for call in span.related if call is not span), default=0)
    if raised and span.last_exception_ns >= last_call_ns:
        return raised[0] if is_failure(raised[0]) else None
    return recorded if span.failed or not raised else None


def stands_for_calls(span: Span) -> bool:
    return span in span.related


def _is_caller(span: Span) -> bool:
    return bool(span.related) and CALL_ID in span.values
