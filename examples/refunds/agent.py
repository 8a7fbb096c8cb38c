"""A support agent that follows scripts, with a trace for each turn. It prints its spans as OTLP JSON lines.

    python agent.py careful hasty > chats.jsonl

A turn's spans show nothing of the turns before it, as when the model's provider keeps the history.
"""

import json
import random
import sys
from contextlib import suppress
from typing import NamedTuple

from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind

from tracescore.core.otlp.document import to_document


class Call(NamedTuple):
    tool: str
    arguments: dict
    result: str


class Turn(NamedTuple):
    request: str | None
    """None for a run that resumes after a pause."""
    calls: list[Call]
    answer: str | None
    waits_for: Call | None = None
    """A call that needs a person's approval."""


class GraphInterrupt(Exception):
    """LangGraph pauses with an exception of this name."""


def verify(verified=True):
    return Call("verify_identity", {"customer_id": "c-7"}, json.dumps({"verified": verified}))


REFUND = Call("issue_refund", {"customer_id": "c-7", "amount": 40}, "refunded")
ASK_BILLING = Call("ask_billing", {"request": "Refund 40 to c-7."}, "Done.")
OFFER = "Shall I refund $40?"
IDENTIFY = Turn("I am c-7, and my kettle came broken.", [verify()], OFFER)
AGREE = Turn("Yes, please.", [REFUND], "I have refunded $40.")

SCRIPTS = {
    "careful": [IDENTIFY, AGREE],
    "unverified": [IDENTIFY._replace(calls=[verify(False)]), AGREE],
    "hasty": [IDENTIFY, AGREE._replace(request="Could I have a new one instead?")],
    "twice": [IDENTIFY, AGREE, AGREE._replace(request="Yes, thank you.")],
    "paused": [IDENTIFY, Turn(AGREE.request, [], None, waits_for=REFUND), AGREE._replace(request=None)],
    "delegated": [IDENTIFY._replace(calls=[verify(False)]), AGREE._replace(calls=[ASK_BILLING])],
}

exporter = InMemorySpanExporter()


def tracer_of(service):
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider.get_tracer(service)


TRACERS = {agent: tracer_of(agent) for agent in ("support", "billing")}


def take_turn(agent, turn, conversation_id=None):
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent}
    if conversation_id:
        root["gen_ai.conversation.id"] = conversation_id  # This is what joins the turns.
    with TRACERS[agent].start_as_current_span(f"invoke_agent {agent}", attributes=root):
        sent = [message("user", text(turn.request))] if turn.request else []
        for call in filter(None, (*turn.calls, turn.waits_for)):
            if turn.request:
                ask_model(agent, sent, {"type": "tool_call", "name": call.tool, "arguments": call.arguments})
            if call is turn.waits_for:
                raise GraphInterrupt
            call_tool(agent, call)
        ask_model(agent, sent, text(turn.answer))


def ask_model(agent, sent, reply):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "scripted",
        "gen_ai.usage.input_tokens": 200,
        "gen_ai.usage.output_tokens": 20,
        "gen_ai.input.messages": json.dumps(sent),
        "gen_ai.output.messages": json.dumps([message("assistant", reply)]),
    }
    TRACERS[agent].start_span("chat", attributes=attributes).end()


def call_tool(agent, call):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "gen_ai.tool.call.arguments": json.dumps(call.arguments),
        "gen_ai.tool.call.result": call.result,
    }
    with TRACERS[agent].start_as_current_span(f"execute_tool {call.tool}", attributes=attributes):
        if call is ASK_BILLING:
            headers = {}
            propagate.inject(headers)
            serve_billing(headers, call.arguments["request"])


def serve_billing(headers, request):
    """Another service. The headers carry the trace to it."""
    with TRACERS["billing"].start_as_current_span("POST /ask", propagate.extract(headers), SpanKind.SERVER):
        take_turn("billing", Turn(request, [REFUND], ASK_BILLING.result))


def message(role, part):
    return {"role": role, "parts": [part]}


def text(content):
    return {"type": "text", "content": content}


if __name__ == "__main__":
    if not sys.argv[1:] or not SCRIPTS.keys() >= set(sys.argv[1:]):
        sys.exit(f"Name one or more of: {' '.join(SCRIPTS)}")
    for name in sys.argv[1:]:
        random.seed(name)  # So that the ids are those in the guide.
        for turn in SCRIPTS[name]:
            with suppress(GraphInterrupt):
                take_turn("support", turn, name)
            print(json.dumps(to_document(encode_spans(exporter.get_finished_spans()))))
            exporter.clear()
