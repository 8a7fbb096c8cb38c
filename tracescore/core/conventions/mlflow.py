"""MLflow Tracing, exported over OTLP. Every attribute is JSON text, so strings come with their quotes.

With `MLFLOW_ENABLE_OTEL_GENAI_SEMCONV`, MLflow's own attributes give way to the GenAI ones, and the rest stay.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tracescore.core.calls import ModelCall, Response, ToolCall, ToolDefinition, Usage
from tracescore.core.conventions.litellm_callers import CALL_ID
from tracescore.core.conventions.parts import read_definitions
from tracescore.core.conventions.payloads import mapping, string, structured
from tracescore.core.conventions.provider_bodies import read_cost, token_count
from tracescore.core.conventions.tool_results import reports_error
from tracescore.core.conventions.traced_functions import TracedFunctions, unmasked
from tracescore.core.otlp.span import LogRecord, Role, Span

_TYPE, _OPERATION = "mlflow.spanType", "gen_ai.operation.name"
_SCOPE = "mlflow.tracing.provider"
_ROLES = {"agent": Role.AGENT, "workflow": Role.AGENT, "chat_model": Role.MODEL, "llm": Role.MODEL, "tool": Role.TOOL}
_RESPONSE_ID = re.compile(r'\{"id": ?"([\w-]{1,200})"')


class MLflow(TracedFunctions):
    name = "mlflow"
    input_key, output_key = "mlflow.spanInputs", "mlflow.spanOutputs"
    role_keys = (_TYPE, _OPERATION)
    request_parameter_keys = (input_key,)

    def role(self, span: Span) -> Role | None:
        # Other libraries' spans get the type `null` from a tracer provider that they share with MLflow.
        if span.origin.scope_name != _SCOPE and span.text(_TYPE) in ("", "null"):
            return None
        kind = self.kind(span)
        if kind == "chain":
            return self.chain_role(span)
        # LiteLLM writes its own operation onto the span that calls it.
        by_operation = None if _TYPE in span.values and CALL_ID in span.values else super().role(span)
        return _ROLES.get(kind) or by_operation or Role.OTHER

    def kind(self, span: Span) -> str:
        return (span.text(_TYPE) or span.text(_OPERATION)).strip('"').lower()

    def metadata(self, span: Span, key: str) -> str | None:
        if key in span:
            return string(self.value(span, key))
        return string(mapping(span.get("metadata")).get(key)) if key in span.text("metadata") else None

    def value(self, span: Span, key: str) -> Any:
        return unmasked(structured(span.get(key)))

    def returned(self, span: Span) -> Any:
        return self.value(span, self.output_key if self.output_key in span else "gen_ai.tool.call.result")

    def implied_name(self, span: Span) -> str | None:
        if span.name == span.text(_OPERATION):
            # The GenAI form names the span after its type.
            return None
        return super().implied_name(span)

    def conversation_id(self, span: Span) -> str | None:
        found = super().conversation_id(span)
        return string(structured(found)) if found and found.startswith('"') else found

    def usage(self, span: Span) -> Usage:
        counts, other = mapping(span.get("mlflow.chat.tokenUsage")), super().usage(span)
        given, returned = token_count(counts.get("input_tokens")), token_count(counts.get("output_tokens"))
        read, written = (token_count(counts.get(f"cache_{use}_input_tokens")) for use in ("read", "creation"))
        if given is not None and (cached := (read or 0) + (written or 0)) > given:
            given += cached
        if read is None and written is None and self.value(span, "mlflow.message.format") == "anthropic":
            # Older versions leave cached tokens out of the count. Only the response has them.
            given = given if self.returned(span) else None
        cost = read_cost(mapping(span.get("mlflow.llm.cost")))
        return Usage(
            input_tokens=max(given or 0, other.input_tokens or 0) or None,
            output_tokens=returned or other.output_tokens,
            cost_usd=other.cost_usd if cost is None else cost,
            cache_read_tokens=read or other.cache_read_tokens,
            cache_write_tokens=written or other.cache_write_tokens,
        )

    def response(self, span: Span) -> Response | None:
        response = super().response(span)
        if response and not response.messages and span.flag("stream"):
            # Older versions rebuild a stream from its text alone, and say "stop" although it asked for tools.
            return replace(response, finish_reason=None)
        return response

    def response_id(self, span: Span) -> str | None:
        found = _RESPONSE_ID.match(span.text(self.output_key))
        return found[1] if found else super().response_id(span)

    def model_call(self, span: Span) -> ModelCall:
        call = super().model_call(span)
        model = string(self.value(span, "mlflow.llm.model")) or call.model or self.metadata(span, "ls_model_name")
        return replace(call, model=model, provider=string(self.value(span, "mlflow.llm.provider")) or call.provider)

    def tool_call(self, span: Span) -> ToolCall:
        call = super().tool_call(span)
        text = span.text(self.output_key)
        if call.result is None and call.error is None and reports_error(text):
            return replace(call, error="tool_error")  # The result is cut off, but its start tells.
        return call

    def tools(self, span: Span, logs: Sequence[LogRecord]) -> tuple[ToolDefinition, ...]:
        # MLflow's own list drops the keywords of a schema that it does not know, so the requests come first.
        return (
            super().tools(span, logs)
            or read_definitions(mapping(span.get("invocation_params")).get("tools"))
            or read_definitions(span.get("mlflow.chat.tools"))
        )
