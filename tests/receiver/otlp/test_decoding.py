"""OTLP as real senders write it."""

import base64
import json

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from support.telemetry import Trace, decoded, genai_trace, log_request, otlp_json, trace_request
from tracescore.core.run.decoding import decode
from tracescore.receiver.otlp.batch import sort_by_trace
from tracescore.receiver.otlp.json_decoding import from_json
from tracescore.receiver.otlp.protobuf_decoding import from_protobuf
from tracescore.receiver.otlp.signals import LOGS, TRACES, Undecodable


def spans_in(document):
    return document["resourceSpans"][0]["scopeSpans"][0]["spans"]


def survivors(result):
    """What can be read back once it has been through the buffer's journal."""
    batch = sort_by_trace(from_protobuf(result.signal, result.encoded))
    return [span for records in batch.traces.values() for span in decode(records)[0].values()]


@pytest.mark.parametrize("spell", [str.upper, lambda text: base64.b64encode(bytes.fromhex(text)).decode()])
def test_json_ids_in_upper_case_or_base64_and_other_liberties(spell):
    request = genai_trace().request()
    document = otlp_json(request) | {"unknown": 1}
    for span in spans_in(document):
        span |= {key: spell(span[key]) for key in ("traceId", "spanId", "parentSpanId") if key in span}
        span |= {"endTimeUnixNano": int(span["endTimeUnixNano"]), "kind": "SPAN_KIND_UNSPECIFIED", "unknown": {}}
    assert from_json(TRACES, json.dumps(document).encode()).request == request


@pytest.mark.parametrize("damage", [{"name": 7}, {"traceId": "z"}, {"attributes": "x"}, {"startTimeUnixNano": -1}])
def test_a_bad_json_span_costs_only_itself(damage):
    document = otlp_json(genai_trace().request())
    spans_in(document)[1] |= damage
    batch = sort_by_trace(from_json(TRACES, json.dumps(document).encode()))
    assert (batch.accepted, batch.rejected.total()) == (3, 1)


def test_a_json_string_cut_inside_a_surrogate_pair_is_mended():
    document = otlp_json(genai_trace().request())
    spans_in(document)[0]["name"] = "cut \ud83d"
    assert survivors(from_json(TRACES, json.dumps(document).encode()))[0].name == "cut ?"


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b'{"resourceSpans": 3}', b'{"resourceSpans": [1]}', b"[" * 10**5, b"1" * 10**5]
)
def test_json_that_is_not_otlp(body):
    with pytest.raises(Undecodable):
        from_json(TRACES, body)


def test_protobuf_that_is_not_otlp():
    with pytest.raises(Undecodable):
        from_protobuf(TRACES, b"\x0a\xff\xff\xff")


def test_invalid_utf8_is_mended_in_spans_resources_and_logs():
    trace = Trace("serviceXX")
    record = trace.log(trace.span("nameXX", attributes={"key": ["valueXX"]}), "gen_ai.choice", "bodyXX")
    [span] = survivors(from_protobuf(TRACES, trace.request().SerializeToString().replace(b"XX", b"\xe2\x82")))
    assert (span.name, span.get("key"), span.origin.service) == ("name\ufffd", ["value\ufffd"], "service\ufffd")
    logs = from_protobuf(LOGS, log_request([record]).SerializeToString().replace(b"XX", b"\xe2\x82")).request
    assert logs.resource_logs[0].scope_logs[0].log_records[0].body.string_value == "body\ufffd"


@pytest.mark.parametrize("depth", [*range(40, 54), 200])
def test_a_deeply_nested_attribute_is_kept_or_costs_only_its_span(depth):
    request = genai_trace().request()
    value = request.resource_spans[0].scope_spans[0].spans[1].attributes.add(key="deep").value
    nested = {"intValue": 1}
    document = otlp_json(request)
    for _ in range(depth):
        value, nested = value.array_value.values.add(), {"arrayValue": {"values": [nested]}}
    value.int_value = 1
    spans_in(document)[1]["attributes"][-1]["value"] = nested
    for result in (
        from_protobuf(TRACES, request.SerializeToString()),
        from_json(TRACES, json.dumps(document).encode()),
    ):
        assert len(survivors(result)) + result.malformed == 4
        assert result.malformed <= (depth > 40)


def test_spans_with_unusable_ids_are_rejected():
    good = {"trace_id": b"t" * 16, "span_id": b"s" * 8}
    faults = [{"trace_id": b"short"}, {"trace_id": bytes(16)}, {"span_id": bytes(8)}, {"parent_span_id": b"x"}]
    batch = sort_by_trace(decoded(trace_request([Span(**good | fault) for fault in [*faults, {}]])))
    assert (batch.accepted, batch.rejected) == (1, {"invalid_id": 4})


def test_an_enormous_resource_is_rejected_rather_than_copied_for_every_trace():
    batch = sort_by_trace(decoded(trace_request(genai_trace().spans, service="x" * 2**18)))
    assert (batch.accepted, batch.rejected) == (0, {"resource_too_large": 4})


def test_only_log_records_with_content_are_kept():
    trace = Trace()
    span = trace.span("chat")
    for name in ("gen_ai.choice", "", "gen_ai.evaluation.result"):
        trace.log(span, name)
    batch = sort_by_trace(decoded(log_request(trace.logs)))
    assert (batch.accepted, batch.ignored) == (1, 2)
