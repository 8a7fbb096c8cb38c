"""OpenTelemetry's GenAI semantic conventions. Every other dialect is mixed with them, so each extends this class."""

from collections.abc import Callable, Iterable, Sequence, Set
from typing import Any, TypeVar

from tracescore.core.calls import Messages, ModelCall, ToolCall, ToolDefinition, Usage
from tracescore.core.conventions import genai_events as events
from tracescore.core.conventions.base import Convention
from tracescore.core.conventions.messages import read_messages, text_message
from tracescore.core.conventions.parts import is_text_blocks, plain_result, read_definitions
from tracescore.core.conventions.payloads import first, json_object, mapping, objects, string, structured
from tracescore.core.otlp.span import LogRecord, Role, Span

Keys = tuple[str, ...]
Amount = TypeVar("Amount", int, float)

_ROLES = {
    "invoke_agent": Role.AGENT,
    "invoke_workflow": Role.AGENT,
    "chat": Role.MODEL,
    "generate_content": Role.MODEL,
    "text_completion": Role.MODEL,
    "execute_tool": Role.TOOL,
    # Strands' workflows.
    "invoke_graph": Role.AGENT,
    "invoke_swarm": Role.AGENT,
    # Semantic Kernel's model calls.
    "chat.completions": Role.MODEL,
    "chat.streaming_completions": Role.MODEL,
}
# Microsoft Agent Framework's workflows and Pydantic AI's older agent spans name no operation.
_AGENT_MARKS = {"workflow.run": "workflow.id", "agent run": "agent_name"}
_TOOL_STOPS = ("tool_call", "tool-call", "tool_use", "function_call")


class GenAI(Convention):
    name = "genai"

    # Where each fact is kept, best first. A dialect puts its own attributes in front.
    agent_keys: Keys = ("gen_ai.agent.name", "agent_name")
    model_keys: Keys = ("gen_ai.request.model", "gen_ai.response.model")
    provider_keys: Keys = ("gen_ai.provider.name", "gen_ai.system")
    response_id_keys: Keys = ("gen_ai.response.id",)
    finish_keys: Keys = ("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")
    input_token_keys: Keys = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
    output_token_keys: Keys = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
    cost_keys: Keys = ("gen_ai.usage.cost", "operation.cost")

    def role(self, span: Span) -> Role | None:
        if operation := span.text("gen_ai.operation.name"):
            return _ROLES.get(operation, Role.OTHER)
        # Early versions of the conventions had no operation name.
        values = span.values
        if "gen_ai.tool.name" in values:
            return Role.TOOL
        if "gen_ai.request.model" in values and "gen_ai.system" in values:
            return Role.MODEL
        return Role.AGENT if span.name in _AGENT_MARKS and _AGENT_MARKS[span.name] in values else None

    def agent_name(self, span: Span) -> str | None:
        return first_text(span, self.agent_keys)

    def implied_name(self, span: Span) -> str | None:
        return first_text(span, ("gen_ai.workflow.name", "workflow.name"))

    def usage(self, span: Span) -> Usage:
        return Usage(
            input_tokens=_first_amount(span.integer, self.input_token_keys),
            output_tokens=_first_amount(span.integer, self.output_token_keys),
            cost_usd=_first_amount(span.number, self.cost_keys),
        )

    def response_id(self, span: Span) -> str | None:
        return first_text(span, self.response_id_keys)

    def model_call(self, span: Span) -> ModelCall:
        usage, reasons = self.usage(span), str(first(span, *self.finish_keys)).lower()
        return ModelCall(
            span=span,
            model=first_text(span, self.model_keys),
            provider=first_text(span, self.provider_keys),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost_usd=usage.cost_usd,
            stopped_for_tools=any(stop in reasons for stop in _TOOL_STOPS),
            error=self.error(span),
        )

    def tool_call(self, span: Span) -> ToolCall:
        arguments = first(span, "gen_ai.tool.call.arguments", "tool_arguments")
        result = first(span, "gen_ai.tool.call.result", "tool_response")
        if arguments is None and result is None and (carried := next(events.carriers(span, ()), None)):
            arguments, result = events.tool_exchange_in(carried)
        named_by_span = span.name.partition("execute_tool ")[2]
        return ToolCall(
            name=span.text("gen_ai.tool.name") or named_by_span,
            call_id=string(span.text("gen_ai.tool.call.id")),
            arguments=None if arguments is None else json_object(arguments),
            result=None if result is None else _result(result),
            error=self.error(span) or ("tool_error" if span.text("gen_ai.tool.status") == "error" else None),
            span=span,
        )

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        return (
            read_messages(span.get("gen_ai.input.messages"), "user")
            or next(filter(None, map(events.sent_in, events.carriers(span, logs))), None)
            or events.whole_text(span.get("gen_ai.prompt"), "user")
        )

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        return (
            read_messages(span.get("gen_ai.output.messages"), "assistant")
            or next(filter(None, map(events.received_in, events.carriers(span, logs))), None)
            or events.whole_text(span.get("gen_ai.completion"), "assistant")
            or _final_result(span.text("final_result"))
        )

    def tools(self, span: Span, logs: Sequence[LogRecord]) -> tuple[ToolDefinition, ...]:
        if span.role is Role.TOOL:
            return own_definition(span, "gen_ai.tool.name", "gen_ai.tool.description", "gen_ai.tool.json_schema")
        key = "gen_ai.tool.definitions"
        # A carrier that may not hold content still lists the tools, but without their schemas.
        lists = [span.get(key), *(events.field_in(carried, key) for carried in events.carriers(span, logs))]
        return max(map(read_definitions, lists), key=lambda tools: (any(t.parameters for t in tools), len(tools)))

    def is_handoff(self, span: Span) -> bool:
        return span.text("gen_ai.operation.name") in ("agent_handoff", "handoff")

    def answer_tools(self, span: Span) -> Set[str]:
        # Pydantic AI lists them, unless it is told to leave its request parameters out.
        if parameters := mapping(span.get("model_request_parameters")):
            return {name for tool in objects(parameters.get("output_tools")) if (name := string(tool.get("name")))}
        return {"final_result"} if span.origin.scope_name == "pydantic-ai" else set()


def first_text(span: Span, keys: Iterable[str]) -> str | None:
    return next(filter(None, map(span.text, keys)), None)


def own_definition(span: Span, name_key: str, description_key: str, schema_key: str) -> tuple[ToolDefinition, ...]:
    """The tool that a tool span describes. Some frameworks put other things where its schema belongs."""
    schema = json_object(span.get(schema_key)) or {}
    if schema.get("type") != "object" or "properties" not in schema:
        return ()
    return read_definitions(
        {"name": span.get(name_key), "description": span.get(description_key), "parameters": schema}
    )


def _first_amount(read: Callable[[str], Amount | None], keys: Iterable[str]) -> Amount | None:
    return next((amount for amount in map(read, keys) if amount is not None and 0 <= amount < 2**63), None)


def _result(value: Any) -> Any:
    """Text, where the attribute holds it as a JSON string or as text blocks."""
    decoded = structured(value) if isinstance(value, str) and value.startswith(('"', "[")) else None
    return plain_result(decoded if isinstance(decoded, str) or is_text_blocks(decoded) else value)


def _final_result(text: str) -> Messages:
    """Pydantic AI's answer, which is JSON when the agent has an output type."""
    return None if text.startswith('{"') and structured(text) is None else text_message(text, "assistant")
