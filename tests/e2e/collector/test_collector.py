"""An agent on the OpenTelemetry SDK, the shipped Collector config, Jaeger and Prometheus."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.processes import eventually, http
from support.service import Tracescore
from support.systems import Collector, Jaeger, Prometheus
from support.telemetry import fullsend_trace
from tracescore import demo
from tracescore.demo.agent import SCENARIOS, SampleAgent

MANIFEST = (Path(demo.__file__).parent / "manifest.yaml").read_text()
ALL_PASS = {"outcome": "pass", "tool_loop": "pass", "approval_first": "pass"}
EXPECTED = {
    "healthy": ALL_PASS,
    "approved": ALL_PASS,
    "unapproved": ALL_PASS | {"approval_first": "fail"},
    "looping": ALL_PASS | {"tool_loop": "fail"},
    "crashing": ALL_PASS | {"outcome": "fail"},
}


@pytest.fixture
def systems(tmp_path, stack):
    jaeger = stack.enter_context(Jaeger(tmp_path))
    service = Tracescore(tmp_path, manifest=MANIFEST, settle="1s")
    collector = stack.enter_context(Collector(tmp_path, tracescore=service.grpc, backend=jaeger.otlp))
    service.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{collector.scores_http}"
    agent = SampleAgent(f"http://{collector.http}")
    stack.callback(agent.close)
    stack.callback(service.kill)
    return SimpleNamespace(jaeger=jaeger, service=service, collector=collector, agent=agent)


def results(span):
    events = [{field["key"]: field["value"] for field in log["fields"]} for log in span["logs"]]
    return [event for event in events if event.get("event") == "gen_ai.evaluation.result"]


def labels_in(jaeger, trace_id):
    events = [event for span in jaeger.spans(trace_id) for event in results(span)]
    return {event["gen_ai.evaluation.name"]: event["gen_ai.evaluation.score.label"] for event in events}


def counts_in(prometheus):
    series = prometheus.query('sum by (label) (tracescore_scores_total{agent="ops-agent"})')
    return {each["metric"]["label"]: float(each["value"][1]) for each in series}


def span_count(scenario):
    return 2 * len(SCENARIOS[scenario].tools) + 2


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json", "grpc"])
def test_scores_reach_jaeger_and_prometheus(systems, tmp_path, stack, protocol):
    address = systems.collector.scores_grpc if protocol == "grpc" else systems.collector.scores_http
    systems.service.env |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    service = systems.service.start()
    prometheus = stack.enter_context(Prometheus(tmp_path, service.admin))

    traces = {name: systems.agent.run(scenario) for name, scenario in SCENARIOS.items()}

    eventually(lambda: {name: labels_in(systems.jaeger, trace) for name, trace in traces.items()} == EXPECTED)
    eventually(lambda: counts_in(prometheus) == {"pass": 12, "fail": 3, "skip": 0, "error": 0})
    spans = systems.jaeger.spans(traces["healthy"])
    [root] = [span for span in spans if not span["references"]]
    scores = [span for span in spans if results(span)]
    assert len(spans) == span_count("healthy") + 3
    assert {span["references"][0]["spanID"] for span in scores} == {root["spanID"]}
    assert all(span["startTime"] + span["duration"] <= root["startTime"] + root["duration"] + 1 for span in scores)
    assert service.metric("tracescore_records_accepted_total") == sum(map(span_count, SCENARIOS))
    assert service.metric("tracescore_records_ignored_total") == 0, "scores looped back"


def test_a_run_survives_kill_9_in_its_middle(systems, tmp_path, stack):
    service = systems.service.start()
    prometheus = stack.enter_context(Prometheus(tmp_path, service.admin))

    with systems.agent.running(SCENARIOS["unapproved"]) as trace_id:
        eventually(lambda: service.metric("tracescore_records_accepted_total") == 4, what="the tool calls")
        service.kill()
    eventually(lambda: len(systems.jaeger.spans(trace_id)) == span_count("unapproved"), what="the trace in Jaeger")
    service.start()

    eventually(lambda: labels_in(systems.jaeger, trace_id) == EXPECTED["unapproved"])
    eventually(lambda: counts_in(prometheus) == {"pass": 2, "fail": 1, "skip": 0, "error": 0})
    assert len(service.wait_for_rows(3)) == 3


def test_a_stopped_tracescore_does_not_disturb_the_backend(systems):
    traces = [systems.agent.run(SCENARIOS["healthy"]) for _ in range(20)]
    eventually(lambda: all(len(systems.jaeger.spans(trace)) == span_count("healthy") for trace in traces))

    # The Collector's queue is on disk, so even its own restart loses nothing.
    systems.collector.terminate()
    systems.collector.start()
    systems.service.start()

    eventually(lambda: all(labels_in(systems.jaeger, trace) == ALL_PASS for trace in traces), 60)
    for trace in traces:
        assert set(Counter(span["spanID"] for span in systems.jaeger.spans(trace)).values()) == {1}


def test_a_full_queue_towards_tracescore_does_not_reach_agents_or_the_backend(systems, tmp_path, stack):
    folder = tmp_path / "small-queue"
    folder.mkdir()
    tiny = "yaml:exporters::otlp_grpc/tracescore::sending_queue::queue_size: 1"
    collector = Collector(folder, tracescore=systems.service.grpc, backend=systems.jaeger.otlp, overlays=[tiny])
    stack.enter_context(collector)
    traces = []

    def send_until_full():
        traces.append(trace := fullsend_trace())
        headers = {"Content-Type": "application/x-protobuf"}
        body = trace.request().SerializeToString()
        assert http.post(f"http://{collector.http}/v1/traces", body, headers=headers).status_code == 200
        return collector.log().count("queue is full") >= 3

    eventually(send_until_full)
    eventually(lambda: all(len(systems.jaeger.spans(trace.id.hex())) == len(trace.spans) for trace in traces))
