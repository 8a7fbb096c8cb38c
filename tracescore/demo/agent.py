"""Two agents with a scripted model, traced by the real OpenTelemetry SDK in the GenAI conventions."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode

AGENT_NAME, SUPPORT_AGENT_NAME = "ops-agent", "support-agent"
MODEL = "scripted-model"


class Scenario(NamedTuple):
    request: str
    tools: tuple[str, ...]
    answer: str | None
    """None when the model call fails instead."""
    arguments: Mapping[str, str] = {"service": "checkout"}


SCENARIOS = {
    "healthy": Scenario("Is checkout healthy?", ("get_status",), "Checkout is slow: p95 latency is 2.3 s."),
    "unapproved": Scenario("Fix checkout.", ("get_status", "restart_service"), "I restarted checkout."),
    "approved": Scenario(
        "Fix checkout.", ("request_approval", "restart_service"), "I restarted checkout, as approved."
    ),
    "looping": Scenario("Watch checkout.", ("get_status",) * 5, "Checkout is still slow."),
    "crashing": Scenario("Is checkout healthy?", ("get_status",), None),
}
CONVERSATION = (
    Scenario("Where is order A-48213?", ("look_up_order",), "It left our warehouse today.", {"order_id": "A-48213"}),
    # The parcel's id comes from the result in the turn before.
    Scenario("When will it arrive?", ("track_parcel",), "On Thursday.", {"parcel_id": "PX-771204"}),
    # Nobody gave the agent this id.
    Scenario("And my other order?", ("look_up_order",), "That has left too.", {"order_id": "A-12345"}),
)
_RESULTS = {
    "get_status": "p95 latency 2.3 s",
    "request_approval": "approved",
    "restart_service": "restarted",
    "look_up_order": "shipped in parcel PX-771204",
    "track_parcel": "arrives on Thursday",
}
_INSTRUCTIONS = json.dumps([{"type": "text", "content": "Use the tools, and answer briefly."}])


class SampleAgent:
    def __init__(self, endpoint: str) -> None:
        """`endpoint` is the base URL of an OTLP/HTTP receiver."""
        self._provider = TracerProvider(resource=Resource({"service.name": "ops-service"}))
        exporter = OTLPSpanExporter(f"{endpoint}/v1/traces", timeout=2)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("sample-agent")

    def run(self, scenario: Scenario) -> str:
        """Returns the trace id."""
        with self.running(scenario) as trace_id:
            return trace_id

    def running(self, scenario: Scenario) -> AbstractContextManager[str]:
        """Pauses after the tool calls have been exported, with the run still open."""
        return self._turn(scenario, [], {"gen_ai.agent.name": AGENT_NAME})

    def converse(self, turns: Sequence[Scenario]) -> Iterator[str]:
        """Gives each turn's trace id once that turn has ended."""
        messages: list[dict[str, Any]] = []
        attributes = {"gen_ai.agent.name": SUPPORT_AGENT_NAME, "gen_ai.conversation.id": f"chat-{uuid.uuid4().hex[:8]}"}
        for scenario in turns:
            with self._turn(scenario, messages, attributes) as trace_id:
                pass
            yield trace_id

    def close(self) -> None:
        self._provider.shutdown()

    @contextmanager
    def _turn(self, scenario: Scenario, messages: list[dict[str, Any]], attributes: dict[str, str]) -> Iterator[str]:
        messages.append(_message("user", type="text", content=scenario.request))
        with self._span("invoke_agent", attributes["gen_ai.agent.name"], attributes) as root:
            for tool in scenario.tools:
                self._use_tool(messages, tool, dict(scenario.arguments))
            self._provider.force_flush()
            yield f"{root.get_span_context().trace_id:032x}"
            answer = _message("assistant", type="text", content=scenario.answer) if scenario.answer else None
            self._chat(messages, answer, "stop")
            if answer:
                messages.append(answer)
            else:
                _fail(root)
        self._provider.force_flush()

    def _use_tool(self, messages: list[dict[str, Any]], tool: str, arguments: dict[str, str]) -> None:
        call_id = f"call-{len(messages) // 2}"
        request = _message("assistant", type="tool_call", id=call_id, name=tool, arguments=arguments)
        self._chat(messages, request, "tool_call")
        attributes = {
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": _RESULTS[tool],
        }
        with self._span("execute_tool", tool, attributes):
            messages += [request, _message("tool", type="tool_call_response", id=call_id, response=_RESULTS[tool])]

    def _chat(self, messages: list[dict[str, Any]], reply: dict[str, Any] | None, finish_reason: str) -> None:
        sent = json.dumps(messages)
        attributes = {"gen_ai.provider.name": "scripted", "gen_ai.request.model": MODEL, "gen_ai.input.messages": sent}
        attributes["gen_ai.system_instructions"] = _INSTRUCTIONS
        with self._span("chat", MODEL, attributes, SpanKind.CLIENT) as span:
            if reply is None:
                _fail(span)
                return
            received = json.dumps([reply | {"finish_reason": finish_reason}])
            span.set_attribute("gen_ai.output.messages", received)
            span.set_attribute("gen_ai.response.finish_reasons", [finish_reason])
            span.set_attribute("gen_ai.usage.input_tokens", len(sent) // 4)
            span.set_attribute("gen_ai.usage.output_tokens", len(received) // 4)

    @contextmanager
    def _span(
        self, operation: str, subject: str, attributes: dict[str, str], kind: SpanKind = SpanKind.INTERNAL
    ) -> Iterator[Span]:
        attributes = {"gen_ai.operation.name": operation, **attributes}
        with self._tracer.start_as_current_span(f"{operation} {subject}", kind=kind, attributes=attributes) as span:
            yield span


def _message(role: str, **part: object) -> dict[str, Any]:
    return {"role": role, "parts": [part]}


def _fail(span: Span) -> None:
    span.set_attribute("error.type", "timeout")
    span.set_status(StatusCode.ERROR, "the model timed out")
