"""Mastra's OpenTelemetry exporter: GenAI spans, with each one's input and output in `mastra.<type>.*`."""

import json
from collections.abc import Sequence
from typing import Any

from tracescore.core.calls import Message, Messages
from tracescore.core.conventions.entities import entity_messages
from tracescore.core.conventions.genai import GenAI
from tracescore.core.conventions.messages import read_messages, text_message
from tracescore.core.conventions.payloads import json_value, mapping, structured
from tracescore.core.otlp.span import LogRecord, Role, Span

_TYPE = "mastra.span.type"
_STEP_OUTPUT = "mastra.model_step.output"
_ROLES = {
    "agent_run": Role.AGENT,
    "workflow_run": Role.AGENT,
    "tool_call": Role.TOOL,
    "mcp_tool_call": Role.TOOL,
}
_LABELS = ("[tool: ", "[tool-result: ")
_SUSPENDED = '{"status":"suspended"'


class Mastra(GenAI):
    name = "mastra"
    role_keys = (_TYPE, *GenAI.role_keys)
    conversation_keys = (*GenAI.conversation_keys, "mastra.metadata.threadId")

    def role(self, span: Span) -> Role | None:
        if _TYPE not in span.values:
            return None
        kind = span.text(_TYPE)
        return _ROLES.get(kind) or (Role.MODEL if kind == "model_inference" else super().role(span) or Role.OTHER)

    def states_role(self, span: Span) -> bool:
        # Which type of span is the model call depends on the version, and only the operation tells.
        return "gen_ai.operation.name" in span or span.text(_TYPE) != "model_generation"

    def relate(self, spans: Sequence[Span]) -> None:
        for span in spans:
            # A resumed run is recorded under the one that paused, which may have been scored long before.
            if span.role is Role.AGENT and span.text("mastra.metadata.resumedFromSpanId") == span.parent_id.hex():
                span.parent_id = b""
        # A model call's reply is on the step above it. Of several attempts in a step, it is the last one's.
        steps = {span.span_id: span for span in spans if _STEP_OUTPUT in span.values}
        calls = [span for span in spans if span.role is Role.MODEL and span.parent_id in steps]
        last = {span.parent_id: span for span in sorted(calls, key=lambda span: (span.start_ns, span.span_id))}
        for step_id, span in last.items():
            if span.convention is self:
                span.related = (steps[step_id],)

    def implied_name(self, span: Span) -> str | None:
        return super().implied_name(span) or span.name.partition("invoke_workflow ")[2] or None

    def is_pause(self, span: Span) -> bool:
        waits = span.text("mastra.workflow_run.status") == "suspended"
        return waits or span.text("mastra.agent_run.output").startswith(_SUSPENDED) or super().is_pause(span)

    def is_resumption(self, span: Span) -> bool:
        return span.flag("mastra.metadata.resumed")

    def is_guardrail(self, span: Span) -> bool:
        # Processors moderate and scorers judge, each with a model of its own.
        return span.text(_TYPE) in ("processor_run", "scorer_run") or super().is_guardrail(span)

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        if span.role is not Role.AGENT:
            return tuple(filter(_is_content, super().sent(span, logs) or ())) or None
        given = _value(span, "input")
        if isinstance(given, list) and given and all(isinstance(item, str) for item in given):
            given = [{"role": "user", "content": text} for text in given]
        return entity_messages(given, "user") or super().sent(span, logs)

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        if span.text(_TYPE) == "workflow_run":
            return entity_messages(_value(span, "output"), "assistant")
        if span.role is Role.AGENT:
            return _answer(mapping(_value(span, "output"))) or super().received(span, logs)
        return read_messages(_reply(span), "assistant") or super().received(span, logs)

    def recorded_replies(self, span: Span, logs: Sequence[LogRecord]) -> list[Any]:
        return [_reply(span), *super().recorded_replies(span, logs)]


def _reply(span: Span) -> dict[str, Any] | None:
    step = mapping(span.related[0].get(_STEP_OUTPUT)) if span.related else {}
    if "text" not in step and "toolCalls" not in step:
        return None
    return {"role": "assistant", "content": step.get("text") or step.get("object"), "tool_calls": step.get("toolCalls")}


def _is_content(message: Message) -> bool:
    """A model's input has only a label in place of each earlier tool call and result."""
    texts = (message.text, *(result.content for result in message.tool_results))
    return not any(isinstance(text, str) and text.startswith(_LABELS) for text in texts)


def _value(span: Span, side: str) -> Any:
    """Text is written as it is, and anything else as JSON."""
    text = span.text(f"mastra.{span.text(_TYPE)}.{side}")
    return structured(text) if text.startswith(('{"', "[{", '["', "{}", "[]")) else text


def _answer(output: dict[str, Any]) -> Messages:
    if (answer := json_value(output.get("object"))) is not None:
        return text_message(json.dumps(answer, ensure_ascii=False), "assistant")
    return text_message(output.get("text"), "assistant")
