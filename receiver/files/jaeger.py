"""Jaeger's JSON: its own model under `data` (the UI's download, and API v1), or OTLP under `result` (API v3).

Jaeger's model keeps a span's kind, status and scope in tags, which are turned back here. It has dropped counts only if
the sender wrote them as tags.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, InstrumentationScope, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span, Status

from tracescore.receiver.files import otlp_json
from tracescore.receiver.otlp.signals import TRACES, Decoded, Undecodable

Json = dict[str, Any]

_BAD_VALUE = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_KINDS = {name.removeprefix("SPAN_KIND_").lower(): kind for name, kind in Span.SpanKind.items()}
_BOOLEANS = {"true": True, "false": False}
_NO_SERVICE = ("", "OTLPResourceNoServiceName", "missing-service-name", "empty-service-name")
# Jaeger stores a list as JSON text, which looks like any other string. These attributes are known to be lists.
_LISTS = {
    "gen_ai.response.finish_reasons",
    "gen_ai.request.stop_sequences",
    "gen_ai.request.encoding_formats",
    "ai.prompt.tools",
    "tag.tags",
}


def matches(document: Json) -> bool:
    if isinstance(result := document.get("result"), dict):
        return TRACES.is_in(result)
    if isinstance(error := document.get("error"), dict):
        return "httpCode" in error
    if isinstance(traces := document.get("data"), list):
        return not traces or any(map(_is_trace, traces))
    return _is_trace(document) or document.keys() >= {"data", "errors", "total"}


def decode(document: Json) -> Iterator[Decoded]:
    if isinstance(result := document.get("result"), dict):
        yield from otlp_json.decode(result)
    else:
        yield from map(_trace, [document] if _is_trace(document) else _list(document, "data"))
    if errors := document.get("errors") or document.get("error"):
        raise Undecodable(f"Jaeger's reply holds an error: {json.dumps(errors)[:200]}")


def _is_trace(item: object) -> bool:
    return isinstance(item, dict) and item.keys() >= {"traceID", "spans"}


def _list(holder: Json, key: str) -> list[Any]:
    items = holder.get(key) or []
    if not isinstance(items, list):
        raise Undecodable(f"'{key}' must be a list")
    return items


def _trace(trace: Any) -> Decoded:
    """Spans are converted one by one, so that a bad one costs only itself."""
    request, malformed = ExportTraceServiceRequest(), 0
    if not _is_trace(trace) or not isinstance(trace["spans"], list):
        return Decoded(TRACES, request, b"", malformed=1)
    by_process: dict[str, ResourceSpans] = {}
    for item in trace["spans"]:
        try:
            span, scope = _span(item)
            process_key = json.dumps(item["process"]) if item.get("process") else item["processID"]
            if process_key not in by_process:
                attributes = _resource_attributes(item.get("process") or trace["processes"][process_key])
                by_process[process_key] = request.resource_spans.add(resource={"attributes": attributes})
            by_process[process_key].scope_spans.add(scope=scope, spans=[span])
        except (*_BAD_VALUE, Undecodable):
            malformed += 1
    return Decoded(TRACES, request, request.SerializeToString(), malformed)


def _resource_attributes(process: Json) -> list[KeyValue]:
    service = process["serviceName"]
    named = [] if service in _NO_SERVICE else [_attribute({"key": "service.name", "value": service})]
    return [*map(_attribute, _list(process, "tags")), *named]


def _span(item: Json) -> tuple[Span, InstrumentationScope]:
    span, scope = Span(), InstrumentationScope()
    span.trace_id, span.span_id = _id(item["traceID"], 16), _id(item["spanID"], 8)
    span.name = _text(item["operationName"])
    span.start_time_unix_nano = _nanoseconds(item["startTime"])
    span.end_time_unix_nano = span.start_time_unix_nano + _nanoseconds(item["duration"])
    _set_parent_and_links(span, item)
    for attribute in map(_attribute, _list(item, "tags")):
        if not _restore_field(span, scope, attribute):
            span.attributes.append(attribute)
    span.events.extend(map(_event, _list(item, "logs")))
    return span, scope


def _set_parent_and_links(span: Span, item: Json) -> None:
    """As in Jaeger, the parent is the first CHILD_OF in the same trace, or else the first FOLLOWS_FROM there."""
    span.parent_span_id = _id(item["parentSpanID"], 8) if item.get("parentSpanID") else b""
    for reference in sorted(_list(item, "references"), key=lambda each: each["refType"] != "CHILD_OF"):
        trace_id, span_id = _id(reference["traceID"], 16), _id(reference["spanID"], 8)
        if trace_id == span.trace_id and (not any(span.parent_span_id) or span_id == span.parent_span_id):
            span.parent_span_id = span_id
        else:
            span.links.add(trace_id=trace_id, span_id=span_id)


def _restore_field(span: Span, scope: InstrumentationScope, tag: KeyValue) -> bool:
    """Whether the tag stood for a field of the span or its scope."""
    text = tag.value.string_value
    match tag.key:
        case "span.kind" if text in _KINDS:
            span.kind = _KINDS[text]
        case "error" if tag.value.bool_value or text == "true":
            span.status.code = Status.STATUS_CODE_ERROR
        case "otel.status_code" if text.upper() in ("OK", "ERROR"):
            if span.status.code != Status.STATUS_CODE_ERROR:
                span.status.code = Status.STATUS_CODE_OK if text.upper() == "OK" else Status.STATUS_CODE_ERROR
        case "otel.status_description":
            span.status.message = text
        case "otel.scope.name" | "otel.library.name":
            scope.name = text
        case "otel.scope.version" | "otel.library.version":
            scope.version = text
        case "w3c.tracestate":
            span.trace_state = text
        case "otel.dropped_attributes_count" | "otel.dropped_events_count" | "otel.dropped_links_count":
            setattr(span, tag.key.removeprefix("otel."), _count(tag))
        case _:
            return False
    return True


def _event(log: Json) -> Span.Event:
    event = Span.Event(time_unix_nano=_nanoseconds(log["timestamp"]))
    for field in map(_attribute, _list(log, "fields")):
        if field.key == "event" and field.value.string_value and not event.name:
            event.name = field.value.string_value
        elif field.key == "otel.dropped_attributes_count":
            event.dropped_attributes_count = _count(field)
        else:
            event.attributes.append(field)
    return event


def _attribute(tag: Json) -> KeyValue:
    key, value = _text(tag["key"]), tag["value"]
    match tag.get("type", "string").lower():
        case "string":
            return KeyValue(key=key, value=_list_or_string(key, _text(value)))
        case "bool":
            return KeyValue(key=key, value=AnyValue(bool_value=_BOOLEANS[str(value).lower()]))
        case "int64":
            # One too large for JavaScript comes as text.
            return KeyValue(key=key, value=AnyValue(int_value=int(str(value))))
        case "float64":
            return KeyValue(key=key, value=AnyValue(double_value=float(value)))
        case "binary":
            return KeyValue(key=key, value=AnyValue(bytes_value=base64.b64decode(value, validate=True)))
    raise ValueError("unknown type of tag")


def _list_or_string(key: str, text: str) -> AnyValue:
    if key in _LISTS and text.startswith("["):
        with suppress(*_BAD_VALUE, RecursionError):
            items = [AnyValue(string_value=_text(item)) for item in json.loads(text)]
            return AnyValue(array_value=ArrayValue(values=items))
    return AnyValue(string_value=text)


def _text(value: str) -> str:
    """JavaScript senders cut strings in the middle of a surrogate pair, which protobuf refuses."""
    return value.encode(errors="replace").decode()


def _id(digits: str, size: int) -> bytes:
    """Jaeger leaves out leading zeros."""
    return bytes.fromhex(digits.rjust(2 * size, "0"))


def _nanoseconds(microseconds: Any) -> int:
    return int(microseconds) * 1000


def _count(tag: KeyValue) -> int:
    return int(tag.value.string_value or tag.value.int_value or tag.value.double_value)
