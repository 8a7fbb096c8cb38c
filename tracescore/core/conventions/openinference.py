"""OpenInference: `openinference.span.kind`, with messages spelled out one attribute a field."""

import re
from collections.abc import Sequence
from typing import Any

from tracescore.core.calls import Messages, Response, ToolCall, ToolDefinition, ToolResult
from tracescore.core.conventions.entities import argument_values, call_arguments, entity_messages, unwrapped_result
from tracescore.core.conventions.genai import GenAI, first_text, own_definition
from tracescore.core.conventions.litellm_callers import MayCallLiteLLM
from tracescore.core.conventions.messages import decoded_content, read_messages, text_message
from tracescore.core.conventions.parts import read_definitions
from tracescore.core.conventions.payloads import captured, json_value, mapping, objects, string, structured, unflatten
from tracescore.core.conventions.provider_bodies import read_request_body, read_response_body
from tracescore.core.otlp.attributes import is_cut_json
from tracescore.core.otlp.span import LogRecord, Role, Span

_KIND = "openinference.span.kind"
_LANGCHAIN_AGENT = re.compile(r'"lc_agent_name": ?("(?:[^"\\]|\\.){1,1000}")')
_AGENT_CHAINS = ("FunctionAgent.run", "ReActAgent.run", "CodeActAgent.run", "AgentWorkflow.run")
"""LlamaIndex's agents, which have the kind CHAIN."""
_RESPONSES_API = ('{"id":"resp', '{"id": "resp')
_LANGGRAPH_RESUME = re.compile(r'\{"graph": null, "update": null, "resume": (?!null)|Command\(resume=')
_OPENAI_AGENTS = "openinference.instrumentation.openai_agents"
_PYTHON_REPR = re.compile(r"[A-Z]\w{0,80}\(\w{1,80}=")
_METHOD = re.compile(r"\.(a?run|a?run_stream|_execute_core|kickoff)$")


class OpenInference(MayCallLiteLLM):
    name = "openinference"
    role_keys = (_KIND,)
    agent_keys = ("agent.name", "gen_ai.agent.name")
    model_keys = ("llm.model_name", *GenAI.model_keys)
    provider_keys = ("llm.provider", "llm.system", *GenAI.provider_keys)
    finish_keys = ("llm.finish_reason", *GenAI.finish_keys)
    input_token_keys = ("llm.token_count.prompt", *GenAI.input_token_keys)
    output_token_keys = ("llm.token_count.completion", *GenAI.output_token_keys)
    cache_read_keys = ("llm.token_count.prompt_details.cache_read", *GenAI.cache_read_keys)
    cache_write_keys = ("llm.token_count.prompt_details.cache_write", *GenAI.cache_write_keys)
    cost_keys = ("llm.cost.total", *GenAI.cost_keys)
    request_parameter_keys = ("llm.invocation_parameters", "input.value", "output.value")

    def role(self, span: Span) -> Role | None:
        if _KIND not in span.values:
            return None
        kind = span.text(_KIND).upper()
        if kind == "LLM":
            # LlamaIndex gives this kind to every method of a model's class.
            return Role.OTHER if "._prepare_" in span.name else Role.MODEL
        if kind in ("TOOL", "AGENT") and (name := first_text(span, ("tool.name", "gen_ai.tool.name"))):
            # Google ADK sums up parallel calls in one more span.
            return Role.OTHER if name == "(merged tools)" else Role.TOOL
        if kind == "TOOL":
            return Role.OTHER if self.is_handoff(span) else Role.TOOL
        return Role.AGENT if kind in ("AGENT", "CHAIN") and _is_agent(span, kind) else Role.OTHER

    def agent_name(self, span: Span) -> str | None:
        return super().agent_name(span) or _langchain_agent(span.text("metadata"))

    def implied_name(self, span: Span) -> str | None:
        # The OpenAI Agents SDK gives this name to every run.
        if span.text(_KIND).upper() != "AGENT" or span.name == "Agent workflow":
            return None
        return first_text(span, ("graph.node.name", "graph.node.id")) or _METHOD.sub("", span.name) or None

    def tool_call(self, span: Span) -> ToolCall:
        call, result = super().tool_call(span), _result(span)
        arguments = call_arguments(given := structured(span.get("input.value")))
        return ToolCall(
            name=span.text("tool.name") or call.name or _named_by_span(span),
            call_id=first_text(span, ("tool.id", "tool_call.id")) or call.call_id or result.call_id,
            arguments=call.arguments if arguments is None else arguments,
            argument_values=argument_values(given),
            result=call.result if result.content is None else result.content,
            error=call.error or result.error,
            span=span,
        )

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        messages = None
        if span.role is Role.MODEL:
            messages = _spelled(span, "input", "user") or read_request_body(span.get("input.value"))
        return messages or _entity(span, "input", "user") or super().sent(span, logs)

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        messages = None
        if span.role is Role.MODEL:
            # What is spelled out leaves out some of the calls that the provider ran, and the order of the rest.
            messages, response = _spelled(span, "output", "assistant"), self.response(span)
            if response and response.messages and _requests(response.messages) >= _requests(messages):
                messages = response.messages
        return messages or _entity(span, "output", "assistant") or super().received(span, logs)

    def recorded_replies(self, span: Span, logs: Sequence[LogRecord]) -> list[Any]:
        spelled = unflatten(span, "llm.output_messages")
        return [*spelled, span.get("output.value"), *super().recorded_replies(span, logs)]

    def tools(self, span: Span, logs: Sequence[LogRecord]) -> tuple[ToolDefinition, ...]:
        if span.role is Role.TOOL:
            return own_definition(span, "tool.name", "tool.description", "tool.parameters")
        return (
            read_definitions([mapping(item.get("tool")).get("json_schema") for item in unflatten(span, "llm.tools")])
            or read_definitions(mapping(span.get("llm.invocation_parameters")).get("tools"))
            or super().tools(span, logs)
        )

    def is_handoff(self, span: Span) -> bool:
        # OpenAI Agents writes a hand-off as a tool span without a tool's name.
        named_so = span.name == "handoff" or span.name.startswith("handoff to ")
        return named_so and span.text(_KIND).upper() == "TOOL" and "tool.name" not in span

    def may_wait(self, span: Span) -> bool:
        # With content off there is no input either, and every call looks like this.
        silent = span.role is Role.TOOL and "output.value" not in span and "input.value" in span
        return silent and span.origin.scope_name == _OPENAI_AGENTS and not (span.failed or span.dropped_attributes)

    def is_resumption(self, span: Span) -> bool:
        return bool(_LANGGRAPH_RESUME.match(span.text("input.value"))) or super().is_resumption(span)

    def response(self, span: Span) -> Response | None:
        return read_response_body(span.get("output.value")) if span.role is Role.MODEL else None

    def hides_provider_calls(self, span: Span) -> bool:
        # What is spelled out of a reply from OpenAI's Responses API leaves out hosted MCP calls.
        body = span.text("output.value")
        return body.startswith(_RESPONSES_API) and is_cut_json(body)

    def documents(self, span: Span) -> list[str]:
        found = (mapping(item.get("document")).get("content") for item in unflatten(span, "retrieval.documents"))
        return list(filter(None, map(string, found)))

    def is_guardrail(self, span: Span) -> bool:
        return span.text(_KIND).upper() in ("GUARDRAIL", "EVALUATOR")


def _named_by_span(span: Span) -> str:
    # If `tool.name` was dropped, the span may well be named after something else, such as the tool's class.
    return "" if span.dropped_attributes else span.name.removesuffix(".__call__")


def _is_agent(span: Span, kind: str) -> bool:
    # For LangChain the kind only tells whether the span's name holds "agent". A step of a graph is no agent, whatever
    # it is called, and a graph that was made as an agent is one.
    metadata = span.text("metadata")
    if '"langgraph_node"' in metadata:
        return False
    is_langchains = '"lc_agent_name"' in metadata
    if (is_langchains or span.name == "agent") and is_cut_json(metadata):
        # The node's name may be what was cut off. A step inherits its graph's agent name, but is not called by it.
        name = _langchain_agent(metadata)
        return span.name == name if name else kind == "AGENT" and span.name != "agent"
    return kind == "AGENT" or is_langchains or "crew_agents" in span or span.name.endswith(_AGENT_CHAINS)


def _langchain_agent(metadata: str) -> str | None:
    found = _LANGCHAIN_AGENT.search(metadata)
    return string(structured(found[1])) if found else None


def _value(span: Span, side: str) -> Any:
    # The type that is declared cannot be trusted: Agno calls plain text JSON, and others declare nothing.
    text, declared = span.text(f"{side}.value"), span.text(f"{side}.mime_type") == "application/json"
    if text.startswith(("{", "[", '"') if declared else ('{"', '[{"')):
        return structured(text)
    return captured(span.get(f"{side}.value"))


def _result(span: Span) -> ToolResult:
    value = _value(span, "output")
    if result := unwrapped_result(value):
        return result
    # Otherwise JSON stays the text that the model was given.
    return ToolResult(content=json_value(span.get("output.value") if isinstance(value, dict | list) else value))


def _entity(span: Span, side: str, role: str) -> Messages:
    if span.role is Role.MODEL and span.dropped_attributes:
        # Beside the messages that were dropped, this value may be only their text, without the tool calls.
        return None
    if role == "user" and (tasks := objects(span.get("crew_tasks"))):
        return text_message(tasks[0].get("description"), role)
    if role == "assistant" and span.failed:
        # The output of a span that failed can be its error message.
        return None
    value = _value(span, side)
    if value == "null":
        return None  # The function returned nothing.
    return None if isinstance(value, str) and _PYTHON_REPR.match(value) else entity_messages(value, role)


def _spelled(span: Span, side: str, role: str) -> Messages:
    spelled = [_message(mapping(item.get("message"))) for item in unflatten(span, f"llm.{side}_messages")]
    return read_messages(spelled, role)


def _requests(messages: Messages) -> int:
    return sum(len(message.tool_requests) for message in messages or ())


def _message(fields: dict[str, Any]) -> dict[str, Any]:
    """The message in OpenAI's shape."""
    blocks = objects(fields.get("contents"))
    contents = [block.get("message_content") for block in blocks if "tool_call" not in block]
    message = fields | {
        "content": decoded_content(fields.get("content")) or contents or None,
        "tool_calls": [item.get("tool_call") for item in objects(fields.get("tool_calls")) or blocks],
    }
    if "function_call_name" in fields:
        arguments = fields.get("function_call_arguments_json")
        message["function_call"] = {"name": fields["function_call_name"], "arguments": arguments}
    # Anthropic's results come in the user's turn.
    return message | {"role": "tool"} if "tool_call_id" in fields else message
