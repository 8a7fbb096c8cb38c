"""Requests and spans past the usual limits, through the shipped Collector config to Jaeger and tracescore."""

from types import SimpleNamespace

import pytest

from support.large_batches import large_traces, padded_trace, send_as_one_request
from support.processes import eventually
from support.service import Tracescore
from support.systems import Collector, Jaeger


@pytest.fixture
def systems(tmp_path, stack):
    jaeger = stack.enter_context(Jaeger(tmp_path))
    service = stack.enter_context(Tracescore(tmp_path, settle="1s"))
    collector = stack.enter_context(Collector(tmp_path, tracescore=service.grpc, backend=jaeger.otlp))
    return SimpleNamespace(jaeger=jaeger, service=service, collector=collector)


def assert_scored_whole(service, traces):
    assert [row["label"] for row in service.wait_for_rows(2 * len(traces), 60)] == ["pass"] * 2 * len(traces)
    assert service.metric("tracescore_records_accepted_total") == sum(len(trace.spans) for trace in traces)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_batch_of_20_mib_reaches_jaeger_and_tracescore(systems, protocol):
    traces = large_traces()

    send_as_one_request(systems.collector, traces, protocol)

    assert_scored_whole(systems.service, traces)
    eventually(lambda: all(len(systems.jaeger.spans(trace.id.hex())) == len(trace.spans) for trace in traces), 60)


def test_a_span_over_the_backends_limit_is_dropped_alone_and_is_still_scored(systems):
    traces = [padded_trace(5 * 2**20), padded_trace()]

    send_as_one_request(systems.collector, traces, "grpc")

    assert_scored_whole(systems.service, traces)
    expected = [len(traces[0].spans) - 1, len(traces[1].spans)]
    eventually(lambda: [len(systems.jaeger.spans(trace.id.hex())) for trace in traces] == expected, 60)
    assert "single span exceeds the max size limit" in systems.collector.log()
