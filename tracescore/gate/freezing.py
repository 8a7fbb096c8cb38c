"""A kept run as OTLP JSON that the gate can score by itself."""

from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from tracescore.core.otlp.document import to_document
from tracescore.core.otlp.span import Origin
from tracescore.core.run import Run
from tracescore.core.run.conversation import Conversation
from tracescore.receiver.runs.frozen_state import KEYS, state_attributes
from tracescore.scorers.engine.context import CONTEXT_ATTRIBUTE, CarriedContext


def frozen_documents(
    run: Run, case_attribute: str, conversation: Conversation | None = None
) -> Iterator[dict[str, Any]]:
    """Its spans, and then its log records if it has any. `conversation` is one that was scored with it as last turn."""
    traces, logs = ExportTraceServiceRequest(), ExportLogsServiceRequest()
    groups: dict[Origin, Any] = {}
    state = state_attributes(run)
    for span in run.spans:
        if span.origin not in groups:
            groups[span.origin] = _scoped(traces.resource_spans.add(), "scope_spans", span.origin).spans
        copy = groups[span.origin].add()
        copy.ParseFromString(span.encoded)
        # Every span says it, since other manifests may find other roots among them.
        _write_state(copy, state)
        if span is run.root:
            _stand_alone(copy, run, case_attribute)
            _carry_context(copy, run, conversation)
    for record in run.logs:
        if record.origin not in groups:
            groups[record.origin] = _scoped(logs.resource_logs.add(), "scope_logs", record.origin).log_records
        groups[record.origin].add().ParseFromString(record.encoded)
    yield to_document(traces)
    if run.logs:
        yield to_document(logs)


def _scoped(group: Any, scopes: str, origin: Origin) -> Any:
    group.resource.ParseFromString(origin.resource)
    scoped = getattr(group, scopes).add()
    scoped.scope.ParseFromString(origin.scope)
    return scoped


def _write_state(span: trace_pb2.Span, state: Mapping[str, bool | str]) -> None:
    # What the sender put under these keys must go: tools differ in which of two values they keep.
    for position in reversed([n for n, pair in enumerate(span.attributes) if pair.key in (*KEYS, CONTEXT_ATTRIBUTE)]):
        del span.attributes[position]
    for key, value in state.items():
        span.attributes.add(key=key, value={"string_value" if isinstance(value, str) else "bool_value": value})


def _carry_context(root: trace_pb2.Span, run: Run, conversation: Conversation | None) -> None:
    if isinstance(run, Conversation):
        # With nothing under it, the root must say for itself that it starts a run, and whose.
        own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": run.agent}
        own |= {"gen_ai.conversation.id": run.conversation_id}
        for position in reversed([n for n, pair in enumerate(root.attributes) if pair.key in own]):
            del root.attributes[position]
        root.attributes.extend(
            KeyValue(key=key, value=AnyValue(string_value=text)) for key, text in own.items() if text
        )
    if context := CarriedContext.of(run, conversation):
        root.attributes.add(key=CONTEXT_ATTRIBUTE).value.string_value = context.attribute()


def _stand_alone(root: trace_pb2.Span, run: Run, case_attribute: str) -> None:
    # The spans above the root are not kept. Left pointing at them, it would read as a fragment, or join
    # another frozen run of its trace.
    root.parent_span_id = b""
    if not any(pair.key == case_attribute for pair in root.attributes):
        root.attributes.add(key=case_attribute).value.string_value = f"{run.trace_id[:8]}-{run.span_id}"
