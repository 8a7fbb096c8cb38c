"""Builders for spans whose right scores are known by construction."""

import base64
import itertools
import json
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tracescore.receiver.files import runs_in
from tracescore.receiver.otlp.batch import sort_by_trace
from tracescore.receiver.otlp.signals import LOGS, TRACES, Decoded

FIXTURES = Path(__file__).parents[1] / "fixtures"
EPOCH_NS = 1_800_000_000 * 10**9
SERVER, REMOTE = Span.SPAN_KIND_SERVER, 0x300
_serial = itertools.count(1)


def new_id(length=8):
    """Unique, scattered, and the same on every test run."""
    return (next(_serial) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 256**length).to_bytes(length)


def any_value(value):
    match value:
        case list():
            return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
        case dict():
            return AnyValue(kvlist_value=KeyValueList(values=key_values(value)))
    kind = {bool: "bool", int: "int", float: "double", str: "string", bytes: "bytes"}[type(value)]
    return AnyValue(**{f"{kind}_value": value})


def key_values(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items() if value is not None]


class Trace:
    """Collects one trace's spans. A parent is a span, an id, or None. Attributes set to None are left out."""

    def __init__(self, service="ops", scope=None):
        self.id, self.service, self.spans, self.logs = new_id(16), service, [], []
        self.scope = scope

    def span(self, name, parent=None, attributes=None, *, start=None, end=1000, failed=False, **fields):
        """Times are in seconds. By default each span starts a little after the one before."""
        start = len(self.spans) / 1000 if start is None else start
        span = Span(
            trace_id=self.id,
            span_id=new_id(),
            parent_span_id=getattr(parent, "span_id", parent),
            name=name,
            attributes=key_values(attributes or {}),
            start_time_unix_nano=EPOCH_NS + int(start * 1e9),
            end_time_unix_nano=EPOCH_NS + int(end * 1e9),
            status=Status(code=Status.STATUS_CODE_ERROR) if failed else None,
            **fields,
        )
        self.spans.append(span)
        return span

    def agent(self, name="ops-agent", parent=None, attributes=None, **fields):
        own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span(f"invoke_agent {name}", parent, own | (attributes or {}), **fields)

    def chat(self, parent, attributes=None, *, asked=None, answer=None, **fields):
        own = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "small-model",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
            "gen_ai.input.messages": _messages("user", asked),
            "gen_ai.output.messages": _messages("assistant", answer),
        }
        return self.span("chat small-model", parent, own | (attributes or {}), **fields)

    def tool(self, name, parent, attributes=None, *, arguments=None, result=None, error=None, **fields):
        own = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": None if arguments is None else json.dumps(arguments),
            "gen_ai.tool.call.result": result,
            "error.type": error,
        }
        # By default it ends before the next span starts.
        fields.setdefault("end", fields.get("start", len(self.spans) / 1000) + 0.0005)
        return self.span(f"execute_tool {name}", parent, own | (attributes or {}), failed=bool(error), **fields)

    def fullsend(self, agent="triage", parent=None, attributes=None, *, tools=2, unmatched=False, iterations=1):
        """Adds a run that passes both fullsend scorers unless `unmatched`, and returns its root."""
        shared = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.request.model": "small-model",
            "gen_ai.usage.input_tokens": 9000,
            "gen_ai.usage.output_tokens": 1200,
            "fullsend.cost_usd": 0.4,
            "fullsend.tool_calls": tools,
        }
        own = {
            "fullsend.agent": agent,
            "fullsend.work_item_id": "example/shop#7",
            "fullsend.num_turns": 4,
            "fullsend.iterations": iterations,
            "exit_code": 0,
        }
        root = self.span("run", parent, shared | own | (attributes or {}))
        self.span("sandbox_create", root)
        for _ in range(iterations):
            iteration = self.span("agent", root, shared | {"gen_ai.provider.name": "anthropic"})
            for _ in range(tools):
                self.tool("Bash", iteration)
        if unmatched:
            self.tool("Bash", iteration, {"fullsend.tool.unmatched": True})
        return root

    def log(self, span, event_name, body=None, attributes=None):
        record = LogRecord(
            trace_id=self.id,
            span_id=span.span_id,
            event_name=event_name,
            time_unix_nano=EPOCH_NS + len(self.logs),
            body=None if body is None else any_value(body),
            attributes=key_values(attributes or {}),
        )
        self.logs.append(record)
        return record

    def request(self, spans=None):
        request = trace_request(self.spans if spans is None else spans, self.service)
        if self.scope:
            request.resource_spans[0].scope_spans[0].scope.name = self.scope
        return request

    def records(self, spans=None):
        """As the buffer would hand them over. The log records come only with the whole trace."""
        batches = [sort_by_trace(decoded(self.request(spans)))]
        if spans is None:
            batches.append(sort_by_trace(decoded(log_request(self.logs, self.service))))
        return [record for batch in batches for record in batch.traces.get(self.id, [])]

    def runs(self, *selectors):
        return runs_in(self.id, self.records(), selectors)

    def run(self):
        [run] = self.runs()
        return run


def fullsend_trace(**options):
    trace = Trace("fullsend")
    trace.root = trace.fullsend(**options)
    return trace


def genai_trace(answer="Checkout is healthy.", *, tools=("get_status",), agent="ops-agent", attributes=None):
    """An agent that is asked a question, calls `tools` and answers, with content captured."""
    trace = Trace()
    trace.root = trace.agent(agent, attributes=attributes)
    stop = {"gen_ai.response.finish_reasons": ["tool_calls" if tools else "stop"]}
    trace.chat(trace.root, stop, asked="Is checkout healthy?")
    for name in tools:
        trace.tool(name, trace.root, arguments={"service": "checkout"}, result="healthy")
    trace.chat(trace.root, asked="Is checkout healthy?", answer=answer)
    return trace


def trace_request(spans, service="ops"):
    resource = {"attributes": key_values({"service.name": service})}
    return ExportTraceServiceRequest(resource_spans=[{"resource": resource, "scope_spans": [{"spans": spans}]}])


def log_request(records, service="ops"):
    resource = {"attributes": key_values({"service.name": service})}
    return ExportLogsServiceRequest(resource_logs=[{"resource": resource, "scope_logs": [{"log_records": records}]}])


def decoded(request):
    signal = TRACES if isinstance(request, ExportTraceServiceRequest) else LOGS
    return Decoded(signal, request, request.SerializeToString())


def otlp_json(request):
    """The request as a JSON document with hex ids."""

    def with_hex_ids(members):
        ids = ("traceId", "spanId", "parentSpanId")
        return {key: base64.b64decode(value).hex() if key in ids else value for key, value in members.items()}

    return json.loads(json.dumps(MessageToDict(request, use_integers_for_enums=True)), object_hook=with_hex_ids)


def write_traces(path, traces):
    path.write_text("".join(json.dumps(otlp_json(trace.request())) + "\n" for trace in traces))
    return path


def _messages(role, text):
    return None if text is None else json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
