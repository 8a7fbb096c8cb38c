"""What Langfuse, MLflow and LangSmith share: a span is a function, with what it took and returned in two attributes.

The function may be the user's own, a provider's client or a step of LangChain, so the values have those shapes.
"""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from tracescore.core.calls import Messages, Response, ToolCall, ToolDefinition, ToolResult
from tracescore.core.conventions.entities import (
    argument_values,
    call_arguments,
    entity_messages,
    found_documents,
    function_input,
    unwrapped_result,
)
from tracescore.core.conventions.litellm_callers import MayCallLiteLLM, stands_for_calls
from tracescore.core.conventions.parts import plain_result, read_definitions
from tracescore.core.conventions.payloads import mapping, string, structured
from tracescore.core.conventions.provider_bodies import read_reply, read_request_body, read_response_body
from tracescore.core.otlp.attributes import is_cut_json
from tracescore.core.otlp.span import LogRecord, Role, Span

_NAMED_BY_LIBRARY = re.compile(r"LangGraph|AgentExecutor|Runnable[A-Z].*|Agent workflow|[A-Z]\w*\.\w+")
_PLACEHOLDER = re.compile(
    r"""<(\w+|(fully\ masked|not\ serializable|truncated\ due\ to)[^>]*|[\w.\ ]+\ at\ 0x\w+)>
      | (?i:\[?(redacted|masked)\]?)""",
    re.VERBOSE,
)
"""What these SDKs write for a value that they could not serialise, and what masking functions usually return."""


class TracedFunctions(MayCallLiteLLM):
    """A dialect says where the two values are, what kind of function a span is, and where its metadata goes."""

    input_key: ClassVar[str]
    output_key: ClassVar[str]

    @abstractmethod
    def kind(self, span: Span) -> str:
        """The SDK's own word for what the span is, in lower case."""

    @abstractmethod
    def metadata(self, span: Span, key: str) -> str | None:
        """A text from the span's metadata, which is where LangChain's goes."""

    def value(self, span: Span, key: str) -> Any:
        """An attribute that holds JSON or plain text. None if it is cut off or masked."""
        value = span.get(key)
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        if isinstance(value, str) and value.startswith(("{", "[", '"<')):
            decoded = structured(value)
            value = value if decoded is None and not is_cut_json(value) else decoded
        return unmasked(value)

    def given(self, span: Span) -> Any:
        return self.value(span, self.input_key)

    def returned(self, span: Span) -> Any:
        return self.value(span, self.output_key)

    def chain_role(self, span: Span) -> Role:
        """A graph that was made as an agent is one. Its steps inherit its name, and are not."""
        name = self.metadata(span, "lc_agent_name")
        if not name or self.metadata(span, "langgraph_node") or (span.dropped_attributes and name != span.name):
            return Role.OTHER
        return Role.AGENT

    def relate(self, spans: Sequence[Span]) -> None:
        """A graph ends well after a step has raised only if that was a pause, even when the exception was dropped."""
        super().relate(spans)
        if unexplained := [span for span in spans if span.failed and span.dropped_events and not span.exceptions]:
            by_id = {span.span_id: span for span in spans}
            for span in unexplained:
                graph = by_id.get(span.parent_id)
                is_step = span.convention is self and span.role is Role.OTHER and self.metadata(span, "langgraph_node")
                if is_step and graph and not graph.failed and not graph.dropped_events:
                    span.related = (graph,)

    def is_pause(self, span: Span) -> bool:
        return any(graph.span_id == span.parent_id for graph in span.related) or super().is_pause(span)

    def agent_name(self, span: Span) -> str | None:
        if name := super().agent_name(span) or self.metadata(span, "lc_agent_name"):
            return None if name == "LangGraph" else name
        return self.implied_name(span) if span.role is Role.AGENT else None

    def implied_name(self, span: Span) -> str | None:
        is_call = span.role in (Role.MODEL, Role.TOOL) and not stands_for_calls(span)
        return None if is_call or _NAMED_BY_LIBRARY.fullmatch(span.name) else span.name or None

    def encloses_run(self, span: Span) -> bool:
        return span.role is Role.OTHER

    def conversation_id(self, span: Span) -> str | None:
        in_metadata = (self.metadata(span, key) for key in ("session_id", "thread_id", "conversation_id"))
        return super().conversation_id(span) or next(filter(None, in_metadata), None)

    def is_resumption(self, span: Span) -> bool:
        # LangGraph is resumed with a `Command` for its input.
        given = mapping(self.given(span)) if span.role in (Role.AGENT, Role.OTHER) else {}
        command = mapping(given.get("input")) or given
        return "goto" in command and command.get("resume") is not None

    def response(self, span: Span) -> Response | None:
        return read_response_body(self.returned(span)) if span.role is Role.MODEL else None

    def tool_call(self, span: Span) -> ToolCall:
        call, returned = super().tool_call(span), self.returned(span)
        result = unwrapped_result(returned) or ToolResult(content=plain_result(returned))
        arguments = call_arguments(given := self.given(span))
        asked_as = self.metadata(span, "tool_call_id") or self.metadata(span, "lc_tool_call_id")
        return replace(
            call,
            name=call.name or span.name,
            # A function under a LangChain tool inherits that tool's metadata, so the result's own id comes first.
            call_id=call.call_id or result.call_id or (asked_as if returned is None else None),
            arguments=call.arguments if arguments is None else arguments,
            argument_values=argument_values(given),
            result=call.result if result.content is None else result.content,
            error=call.error or result.error,
        )

    def sent(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        if self.input_key not in span:
            return super().sent(span, logs)
        given = function_input(self.given(span))
        messages = read_request_body(given) if span.role is Role.MODEL else None
        return messages or entity_messages(given, "user")

    def received(self, span: Span, logs: Sequence[LogRecord]) -> Messages:
        if self.output_key not in span:
            return super().received(span, logs)
        returned = self.returned(span)
        return read_reply(returned) if span.role is Role.MODEL else entity_messages(returned, "assistant")

    def recorded_replies(self, span: Span, logs: Sequence[LogRecord]) -> list[Any]:
        return [self.returned(span)] if self.output_key in span else super().recorded_replies(span, logs)

    def tools(self, span: Span, logs: Sequence[LogRecord]) -> tuple[ToolDefinition, ...]:
        offered = mapping(function_input(self.given(span))).get("tools") if span.role is Role.MODEL else None
        return read_definitions(offered) or super().tools(span, logs)

    def documents(self, span: Span) -> list[str]:
        return found_documents(self.returned(span)) if self.kind(span) == "retriever" else []

    def is_guardrail(self, span: Span) -> bool:
        return self.kind(span) in ("guardrail", "evaluator")

    def is_handoff(self, span: Span) -> bool:
        # As their integrations for the OpenAI Agents SDK name it.
        return span.name == "Handoff" and span.role is Role.OTHER


def unmasked(value: Any) -> Any:
    text = string(value)
    return None if text and len(text) < 200 and _PLACEHOLDER.fullmatch(text) else value
