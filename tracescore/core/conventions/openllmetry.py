"""OpenLLMetry (Traceloop): `traceloop.*` entities around model calls in the GenAI form or in its own older one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tracescore.core.calls import Messages, ToolCall, ToolDefinition, ToolResult
from tracescore.core.conventions.entities import argument_values, call_arguments, entity_messages, unwrapped_result
from tracescore.core.conventions.genai import GenAI, first_text
from tracescore.core.conventions.litellm_callers import CALL_ID, MayCallLiteLLM, has_own_dialect
from tracescore.core.conventions.messages import decoded_content, read_messages
from tracescore.core.conventions.parts import plain_result, read_definitions
from tracescore.core.conventions.payloads import first, json_object, mapping, string, structured, unflatten
from tracescore.core.otlp.span import LogRecord, Role, Span

_KIND, _NAME = "traceloop.span.kind", "traceloop.entity.name"
_INPUT, _OUTPUT = "traceloop.entity.input", "traceloop.entity.output"
_ROLES = {"workflow": Role.AGENT, "agent": Role.AGENT, "tool": Role.TOOL}
_UNNAMED_GRAPH = "LangGraph"


class OpenLLMetry(MayCallLiteLLM):
    name = "openllmetry"
    role_keys = (_KIND, "llm.request.type", *GenAI.role_keys)
    finish_keys = (*GenAI.finish_keys, "gen_ai.completion.0.finish_reason", "llm.response.finish_reason")
    input_token_keys = (*GenAI.input_token_keys, "llm.usage.prompt_tokens")
    output_token_keys = (*GenAI.output_token_keys, "llm.usage.completion_tokens")
    conversation_keys = (
        *GenAI.conversation_keys,
        *(f"traceloop.association.properties.{key}_id" for key in ("conversation", "session", "thread", "chat")),
    )

    def role(self, span: Span) -> Role | None:
        values = span.values
        # LiteLLM writes its request type and operation onto the span of whatever called it.
        if "llm.request.type" in values and not has_own_dialect(span):
            return Role.MODEL if span.text("llm.request.type") in ("chat", "completion") else Role.OTHER
        if _KIND in values:
            by_operation = None if CALL_ID in values else super().role(span)
            return _ROLES.get(span.text(_KIND)) or by_operation or Role.OTHER
        if "traceloop.workflow.name" in values or "gen_ai.workflow.nodes" in values or "gen_ai.prompt.0.role" in values:
            return super().role(span)
        return None

    def agent_name(self, span: Span) -> str | None:
        name = super().agent_name(span) or (span.text(_NAME) if span.text(_KIND) == "agent" else None)
        return None if name in ("", _UNNAMED_GRAPH) else name

    def implied_name(self, span: Span) -> str | None:
        name = first_text(span, (_NAME, "traceloop.workflow.name")) if span.role is Role.AGENT else None
        return None if name == _UNNAMED_GRAPH else name

    def tool_call(self, span: Span) -> ToolCall:
        call = super().tool_call(span)
        call = replace(call, name=span.text("gen_ai.tool.name") or span.text(_NAME) or call.name)
        if _INPUT not in span and _OUTPUT not in span:
            return call
        given, returned = structured(span.get(_INPUT)), structured(span.get(_OUTPUT))
        if returned is None and not span.text(_OUTPUT).startswith(("{", "[", '"')):
            returned = span.get(_OUTPUT)
        match returned:
            case {"output": inner, "kwargs": _}:
                returned = inner
        result = unwrapped_result(returned) or ToolResult(content=plain_result(returned))
        given_id = string(mapping(mapping(given).get("kwargs")).get("tool_call_id"))
        return replace(
            call,
            call_id=call.call_id or given_id or result.call_id,
            arguments=_arguments(given),
            argument_values=argument_values(given),
            result=result.content,
            error=call.error or result.error,
        )

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        return super().sent(span, logs) or _spelled(span, "gen_ai.prompt", "user") or _entity(span, _INPUT, "user")

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        return (
            super().received(span, logs)
            or _spelled(span, "gen_ai.completion", "assistant")
            or _entity(span, _OUTPUT, "assistant")
        )

    def recorded_replies(self, span: Span, logs: Sequence[LogRecord]) -> list[Any]:
        return [*unflatten(span, "gen_ai.completion"), *super().recorded_replies(span, logs)]

    def tools(self, span: Span, logs: Sequence[LogRecord]) -> tuple[ToolDefinition, ...]:
        return super().tools(span, logs) or read_definitions(unflatten(span, "llm.request.functions"))

    def is_guardrail(self, span: Span) -> bool:
        return span.text(_KIND) == "guardrail" or super().is_guardrail(span)

    def is_handoff(self, span: Span) -> bool:
        return span.text(_KIND) == "handoff" or super().is_handoff(span)


def _arguments(given: Any) -> dict[str, Any] | None:
    if isinstance(given, dict) and "input_str" in given:
        # LangChain's callback data, of which the arguments are one field.
        return json_object(first(given, "inputs", "input_str"))
    return call_arguments(given)


def _spelled(span: Span, prefix: str, role: str) -> Messages:
    items = [item | {"content": decoded_content(item.get("content"))} for item in unflatten(span, prefix)]
    return read_messages(items, role)


def _entity(span: Span, key: str, role: str) -> Messages:
    value = structured(span.get(key))
    match value:
        case {"args": [str(only)], "kwargs": dict(named)} if not named:
            value = only
        case {"args": [], "kwargs": dict(named)}:
            value = named
    return entity_messages(value, role)
