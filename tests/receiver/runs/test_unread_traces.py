"""The service counts traces that look like an agent's and give no run."""

from support.telemetry import Trace, genai_trace

METRIC = "tracescore_traces_without_dialect_total"
OUTCOME = 'agent: "*"\nmeasurements: [{id: a, scorer: outcome, version: 1}]'


def unknown_agent(scope):
    trace = Trace(scope=scope)
    trace.span("ask", trace.span("agent.run"), {"acme.llm.model": "m"})
    return trace


def test_each_trace_counts_once_under_its_scope(pipeline):
    service, plain, read = pipeline(OUTCOME), Trace(scope="web"), genai_trace()
    plain.span("GET /agents", None, {"http.request.method": "GET"})
    read.scope = "read"
    read.root.parent_span_id = read.span("agent.run").span_id
    for trace in (unknown_agent("acme"), unknown_agent("acme"), plain, read):
        service.send(trace)
    service.wait(120)

    assert service.metric(METRIC, scope="acme") == 2
    assert not service.metric(METRIC, scope="web")
    assert not service.metric(METRIC, scope="read")
    assert len(service.scores) == 1


def test_the_number_of_scopes_is_bounded(pipeline):
    service = pipeline(OUTCOME)
    for number in range(25):
        service.send(unknown_agent(f"acme-{number}"))
    service.wait(120)

    assert service.metric(METRIC, scope="(other)") == 5
