"""Scores as OTLP spans and log records that carry `gen_ai.evaluation.result`. A repeat is identical."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO
from opentelemetry.proto.trace.v1.trace_pb2 import SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK, Span

from tracescore.core.conventions import FULLSEND
from tracescore.core.score import OWN_SCOPE, Label, Score

EVENT_NAME = "gen_ai.evaluation.result"

_SCOPE = InstrumentationScope(name=OWN_SCOPE)
_SAMPLED = 1


def as_spans(scores: Sequence[Score]) -> ExportTraceServiceRequest:
    """A score without a root has nothing to hang from, and is left out."""
    request = ExportTraceServiceRequest()
    for resource, group in _by_resource(score for score in scores if score.subject.span_id).items():
        resource_spans = request.resource_spans.add()
        resource_spans.resource.MergeFromString(resource)
        spans = resource_spans.scope_spans.add(scope=_SCOPE).spans
        for score in group:
            subject = score.subject
            # Stamped at the root's end, since a later time would stretch the trace in the backend.
            span = spans.add(
                trace_id=bytes.fromhex(subject.trace_id),
                span_id=score.stable_id[:8],
                parent_span_id=bytes.fromhex(subject.span_id),
                name="fullsend.eval_measure" if subject.convention == FULLSEND.name else f"evaluate {score.name}",
                kind=Span.SPAN_KIND_INTERNAL,
                flags=SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK | _SAMPLED,
                start_time_unix_nano=subject.end_ns,
                end_time_unix_nano=subject.end_ns,
            )
            _put(span.attributes, _about_run(score) | _versions(score))
            event = span.events.add(name=EVENT_NAME, time_unix_nano=subject.end_ns)
            _put(event.attributes, _result(score))
    return request


def as_logs(scores: Sequence[Score]) -> ExportLogsServiceRequest:
    request = ExportLogsServiceRequest()
    for resource, group in _by_resource(scores).items():
        resource_logs = request.resource_logs.add()
        resource_logs.resource.MergeFromString(resource)
        records = resource_logs.scope_logs.add(scope=_SCOPE).log_records
        for score in group:
            record = records.add(
                event_name=EVENT_NAME,
                trace_id=bytes.fromhex(score.subject.trace_id),
                span_id=bytes.fromhex(score.subject.span_id),
                flags=_SAMPLED,
                severity_number=SEVERITY_NUMBER_INFO,
                time_unix_nano=score.subject.end_ns,
            )
            _put(record.attributes, _result(score) | _about_run(score) | {"log.record.uid": score.stable_id.hex()})
    return request


Values = dict[str, str | float | None]


def _result(score: Score) -> Values:
    return {
        "gen_ai.evaluation.name": score.name,
        "gen_ai.evaluation.score.label": str(score.label),
        "gen_ai.evaluation.score.value": score.value if score.has_value else None,
        "gen_ai.evaluation.explanation": score.explanation,
        "gen_ai.response.id": score.subject.response_id,
        "error.type": (score.reason or "_OTHER") if score.label is Label.ERROR else None,
        "tracescore.reason": score.reason,
        **_versions(score),
    }


def _versions(score: Score) -> Values:
    fullsend_version = score.version if score.subject.convention == FULLSEND.name else None
    return {"tracescore.measurement.version": score.version, "fullsend.measurement.version": fullsend_version}


def _about_run(score: Score) -> Values:
    return {"gen_ai.agent.name": score.subject.agent, "fullsend.work_item_id": score.subject.work_item_id}


def _put(attributes: RepeatedCompositeFieldContainer[KeyValue], values: Values) -> None:
    for key, value in values.items():
        if isinstance(value, float):
            attributes.add(key=key).value.double_value = value
        elif value:
            attributes.add(key=key).value.string_value = value


def _by_resource(scores: Iterable[Score]) -> dict[bytes, list[Score]]:
    groups: dict[bytes, list[Score]] = {}
    for score in scores:
        groups.setdefault(score.subject.resource, []).append(score)
    return groups
