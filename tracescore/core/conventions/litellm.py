"""LiteLLM's `otel` callback.

Each call has a raw span, with the provider's request and response as Python reprs. Its summary, in GenAI attributes,
goes on a `litellm_request` span above that, or by default on the caller's span, where the next call overwrites it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tracescore.core.calls import Message, Messages, ModelCall, Response, ToolDefinition, Usage
from tracescore.core.conventions.base import HiddenCalls
from tracescore.core.conventions.genai import GenAI
from tracescore.core.conventions.litellm_callers import (
    CALL_ID,
    CHAT_CALLS,
    OVERWRITTEN,
    RAW_SPAN,
    caller_error,
    has_own_dialect,
)
from tracescore.core.conventions.openllmetry import OpenLLMetry
from tracescore.core.conventions.parts import read_definitions, read_request
from tracescore.core.conventions.payloads import mapping, string, unflatten
from tracescore.core.conventions.provider_bodies import read_request_body, read_response_body
from tracescore.core.conventions.python_reprs import read_repr
from tracescore.core.otlp.span import LogRecord, Role, Span

_SCOPE, _REQUEST = "litellm", "litellm_request"
_REQUEST_FIELDS = ("messages", "contents", "input", "system", "instructions", "model")
_RESPONSE_FIELDS = (
    *("choices", "content", "output", "candidates", "usage", "usageMetadata"),
    *("model", "role", "type", "object", "status", "stop_reason", "stopReason"),
)
_CHAT_FIELDS = frozenset({"messages", "contents", "choices", "output", "tools", "stream"})
_TEXT_FIELDS = frozenset({"id", "model", "role", "type", "object", "status", "stop_reason", "stopReason"})


class LiteLLM(GenAI):
    name = "litellm"
    role_keys = ("llm.request.type", "litellm.call_type", *GenAI.role_keys)
    cost_keys = ("gen_ai.cost.total_cost", "litellm.cost.total", *GenAI.cost_keys)

    def role(self, span: Span) -> Role | None:
        if span.origin.scope_name != _SCOPE and span.name != RAW_SPAN:
            values = span.values
            marked = CALL_ID in values or ("llm.request.type" in values and "hidden_params" in values)
            return self._caller_role(span) if marked and not has_own_dialect(span) else None
        if call_type := span.text("llm.request.type") or span.text("litellm.call_type"):
            return Role.MODEL if call_type.endswith(CHAT_CALLS) else Role.OTHER
        if _is_raw(span):
            # One with no fields is a call that the cache answered, or that the provider's client did not log.
            fields = _raw_keys(span).keys()
            return Role.MODEL if not fields or span.dropped_attributes or fields & _CHAT_FIELDS else Role.OTHER
        return super().role(span) or Role.OTHER

    def _caller_role(self, span: Span) -> Role:
        # Its own operation was overwritten, but the conventions repeat that in the name.
        operation = span.name.partition(" ")[0]
        if operation == "execute_tool" or "gen_ai.tool.name" in span:
            return Role.TOOL
        if operation in ("invoke_agent", "invoke_workflow") or (operation != "chat" and self.agent_name(span)):
            return Role.AGENT
        return Role.MODEL if span.text("llm.request.type").endswith(CHAT_CALLS) else super().role(span) or Role.OTHER

    def relate(self, spans: Sequence[Span]) -> None:
        """A span that holds a summary is related to the raw spans under it, in the order they ended."""
        by_id = {span.span_id: span for span in spans}
        raws: dict[Span, list[Span]] = {}
        for span in sorted(spans, key=lambda span: (span.end_ns, span.span_id)):
            if span.convention is self and (parent := by_id.get(span.parent_id)) and _is_raw(span):
                raws.setdefault(parent, []).append(span)
        for parent, below in raws.items():
            if parent.dropped_attributes and type(parent.convention) in (GenAI, OpenLLMetry):
                parent.convention, parent.role = self, self._caller_role(parent)
            if parent.convention is not self:
                continue
            parent.related = below
            if not _is_callers(parent):
                for raw in below:
                    raw.role = Role.OTHER

    def hidden_calls(self, span: Span) -> HiddenCalls | None:
        # With message logging off there are no raw spans, and nothing says how many calls there were.
        return OVERWRITTEN if _is_callers(span) and not span.related and span.role is not Role.TOOL else None

    def error(self, span: Span) -> str | None:
        return caller_error(span, super().error(span)) if _is_callers(span) else super().error(span)

    def usage(self, span: Span) -> Usage:
        # The summary on a caller's span is of its last call, and would be taken for a total.
        return Usage() if _is_callers(span) and len(span.related) != 1 else super().usage(span)

    def model_call(self, span: Span) -> ModelCall:
        call = super().model_call(span)
        if not _is_raw(span):
            return call
        provider = next((key.split(".")[1] for key in _raw_keys(span).values()), None)
        return replace(call, provider=provider, model=call.model or string(_body(span, ("model",)).get("model")))

    def response_id(self, span: Span) -> str | None:
        return super().response_id(span) or string(_body(span, ("id",)).get("id"))

    def response(self, span: Span) -> Response | None:
        raw = span if _is_callers(span) or not span.related else span.related[-1]
        return read_response_body(body) if (body := _body(raw, _RESPONSE_FIELDS)) else None

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        if _is_raw(span):
            return read_request_body(_body(span, _REQUEST_FIELDS))
        return None if span.role is Role.AGENT and span.related else super().sent(span, logs)

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        if (response := self.response(span)) and response.messages:
            return response.messages
        messages = super().received(span, logs)
        if "litellm.call_type" in span:
            return messages  # Version 2 writes the whole reply.
        asked_for_tools = self.model_call(span).stopped_for_tools
        if _is_callers(span):
            # Its requests for tools are a mix of every call's, and a call that fails leaves the reply before it.
            unsure = asked_for_tools or span.dropped_attributes or self.error(span)
            return None if unsure or not self._holds_the_only_reply(span) else messages
        calls = [mapping(item.get("function_call")) for item in unflatten(span, "gen_ai.completion")]
        requests = tuple(map(read_request, filter(None, calls)))
        if any(message.tool_requests for message in messages or ()):
            return messages
        if not requests:
            return None if asked_for_tools or span.dropped_attributes else messages
        return (Message(role="assistant", text=messages[0].text if messages else None, tool_requests=requests),)

    def recorded_replies(self, span: Span, logs: Sequence[LogRecord]) -> list[Any]:
        if _is_raw(span):
            return [_body(span, ("choices",)).get("choices")]
        return [] if _is_callers(span) else super().recorded_replies(span, logs)

    def _holds_the_only_reply(self, caller: Span) -> bool:
        """A streamed call's raw span has no reply. An asynchronous call may be logged too late to reach the caller."""
        if not caller.related:
            return True
        raw = caller.related[-1]
        return not self.response_id(raw) and len(self.sent(raw, ()) or ()) == len(super().sent(caller, ()) or ())

    def tools(self, span: Span, logs: Sequence[LogRecord]) -> tuple[ToolDefinition, ...]:
        return (
            read_definitions(_body(span, ("tools",)).get("tools"))
            or read_definitions(unflatten(span, "llm.request.functions") or unflatten(span, "gen_ai.tool"))
            or super().tools(span, logs)
        )


def _is_callers(span: Span) -> bool:
    return span.origin.scope_name != _SCOPE and span.name not in (RAW_SPAN, _REQUEST)


def _is_raw(span: Span) -> bool:
    """The application can rename it, by `generation_name`."""
    if span.name == RAW_SPAN:
        return True
    if span.origin.scope_name != _SCOPE or span.name == _REQUEST or "llm.request.type" in span or CALL_ID in span:
        return False
    return any(key.startswith("llm.") and key.endswith((".messages", ".contents", ".input")) for key in span.values)


def _raw_keys(span: Span) -> dict[str, str]:
    """For each field of the provider's request and response, its attribute: `llm.<provider>.<field>`."""
    return {key.split(".", 2)[2]: key for key in sorted(span.values) if key.startswith("llm.") and key.count(".") > 1}


def _body(span: Span, fields: Sequence[str]) -> dict[str, Any]:
    """These fields of a raw span. Lists and objects are reprs, and text is as it was."""
    keys = _raw_keys(span) if _is_raw(span) else {}
    texts = {field: span.text(keys[field]) for field in fields if field in keys}
    return {
        field: read_repr(text) if field not in _TEXT_FIELDS and text.startswith(("[", "{")) else text
        for field, text in texts.items()
    }
