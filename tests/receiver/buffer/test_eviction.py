import pytest

from support.telemetry import SERVER, Trace, decoded, fullsend_trace, genai_trace, new_id, trace_request

FORBID = 'agent: "*"\nmeasurements: [{id: a, scorer: tool_policy, version: 1, rules: [{tool: drop, forbid: true}]}]'
PLAIN = {
    "without its parent": lambda trace: trace.span("SELECT", new_id()),
    "with its root": lambda trace: trace.span("GET /", kind=SERVER),
}


def flood(service, kind="without its parent", *, at_once=1, times=20):
    for _ in range(times):
        service.buffer.add(decoded(trace_request([PLAIN[kind](Trace()) for _ in range(at_once)])))
        service.wait(0.1)
        service.wait(0.1)


@pytest.mark.parametrize("limits", [{"traces": 8}, {"size": 2500}])
@pytest.mark.parametrize("at_once", [1, 30])
@pytest.mark.parametrize("kind", PLAIN)
def test_plain_traffic_goes_before_an_idle_run_even_if_it_was_not_examined_yet(pipeline, kind, at_once, limits):
    service, idle = pipeline(FORBID, limits=limits), genai_trace(tools=["drop"])
    service.send(idle, idle.spans[1:])
    flood(service, kind, at_once=at_once, times=60 // at_once)
    assert service.metric("tracescore_records_without_run_total") > 0
    service.send(idle, [idle.root])
    service.wait(2)
    assert service.labels() == ["fail"]


def test_a_plain_trace_that_gains_an_agents_span_is_no_longer_plain(pipeline):
    service, trace = pipeline(FORBID, limits={"traces": 8}), Trace()
    root = trace.agent()
    service.send(trace, [trace.span("SELECT", root)])
    service.wait(3)
    service.send(trace, [trace.tool("drop", root)])
    flood(service)
    service.send(trace, [root])
    service.wait(2)
    assert service.labels() == ["fail"]


def test_a_span_that_a_dialect_knows_is_not_plain(pipeline):
    service, trace = pipeline(limits={"traces": 8}), fullsend_trace()
    root, sandbox_create, *rest = trace.spans
    service.send(trace, [sandbox_create])
    flood(service)
    service.send(trace, [*rest, root])
    service.wait(2)
    assert service.labels() == ["pass", "pass"]


def test_a_run_whose_plain_span_was_evicted_does_not_pass(pipeline):
    service, trace = pipeline(FORBID, limits={"traces": 8}), genai_trace()
    service.send(trace, [trace.span("DELETE", trace.root)])
    flood(service)
    service.send(trace, trace.spans[:-1])
    service.wait(2)
    assert [(score.label, score.reason) for score in service.scores] == [("skip", "incomplete")]
