"""Each process exports on its own clock, so a run waits for the spans that it shows to be on their way."""

import pytest

from support.distributed import CLIENT, STOPS, STOPS_FOR_TOOLS, call, processes
from support.pipeline import HOUR
from support.telemetry import REMOTE, SERVER, Trace, new_id

MANIFEST = """\
agent: "*"
measurements:
  - {id: a, name: budget, scorer: declarative, version: 1, checks: [{name: tokens, expr: run.input_tokens < 150}]}
"""


def verdicts(service):
    return [(score.subject.agent, str(score.label)) for score in service.scores]


def agent_and_tool_server():
    """Over its budget only with the model call that the server makes."""
    agent, server = processes("ops", "tools")
    agent.root = agent.agent()
    agent.chat(agent.root, STOPS)
    server.chat(call(agent, agent.tool("summarise", agent.root), server), STOPS)
    return agent, server


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("server_first", [False, True])
def test_a_tool_servers_model_call_counts_whichever_batch_comes_first(pipeline, server_first, restart):
    service, traces = pipeline(MANIFEST), agent_and_tool_server()
    first, second = traces[::-1] if server_first else traces
    service.send(first)
    service.wait(5.5)
    if restart:
        service.crash()
    service.send(second)
    service.wait(2)
    assert verdicts(service) == [("ops-agent", "fail")]


def test_a_callee_that_never_reports_costs_a_short_wait_and_nothing_else(pipeline):
    service, (agent, _) = pipeline(MANIFEST), agent_and_tool_server()
    service.send(agent)
    service.wait(7)
    assert verdicts(service) == [("ops-agent", "pass")]
    assert service.metric("tracescore_runs_closed_total", cause="settled") == 1


def test_model_calls_whose_caller_never_reports_are_a_run(pipeline):
    service, (_, server) = pipeline(MANIFEST), agent_and_tool_server()
    service.send(server)
    service.wait(7)
    assert service.labels() == ["pass"]


def test_a_caller_that_reports_after_its_callee_was_scored_is_incomplete(pipeline):
    service, (agent, server) = pipeline(MANIFEST), agent_and_tool_server()
    service.send(server)
    service.wait(60)
    service.send(agent)
    service.wait(7)
    assert (service.scores[-1].subject.agent, service.scores[-1].reason) == ("ops-agent", "incomplete")


def test_model_calls_wait_for_as_long_as_their_caller_is_seen_at_work(pipeline):
    service, (agent, gateway) = pipeline(MANIFEST), processes("ops", "gateway")
    root = agent.agent()
    service.send(agent, [agent.chat(root, STOPS)])
    gateway.chat(gateway.span("POST /", root, kind=SERVER), STOPS)
    service.send(gateway)
    service.wait(HOUR)
    service.send(agent, [root])
    service.wait(7)
    assert verdicts(service) == [("ops-agent", "fail")]


def test_a_caller_without_client_spans_waits_once_any_callee_has_reported(pipeline):
    service, (agent, server) = pipeline(MANIFEST), processes("ops", "tools")
    root = agent.agent()
    agent.chat(root, STOPS)
    server.span("tools/call", agent.tool("look_up", root), flags=REMOTE)
    slow = server.chat(agent.tool("summarise", root), STOPS, flags=REMOTE)
    service.send(server, server.spans[:1])
    service.send(agent)
    service.wait(5)
    service.send(server, [slow])
    service.wait(7)
    assert verdicts(service) == [("ops-agent", "fail")]


def test_an_inferred_root_waits_for_a_call_beside_it(pipeline):
    service, (app, server) = pipeline(MANIFEST), processes("app", "tools")
    handler = app.span("GET /")
    app.chat(handler, STOPS, start=1, end=2)
    server.chat(call(app, handler, server, start=3, end=4), STOPS)
    service.send(app)
    service.wait(5)
    service.send(server)
    service.wait(2)
    assert service.labels() == ["fail"]


def test_calls_to_models_and_databases_delay_nothing(pipeline):
    service, trace = pipeline(MANIFEST), Trace()
    root = trace.agent()
    chat = trace.chat(root, STOPS, kind=CLIENT, start=1, end=5)
    trace.span("POST", trace.span("retry", chat), kind=CLIENT)
    trace.span("POST", root, kind=CLIENT, start=2, end=4)
    tool = trace.tool("search", root)
    trace.span("SELECT", tool, {"db.system.name": "postgresql"}, kind=CLIENT)
    embedding = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "small"}
    trace.span("POST", trace.span("embeddings", tool, embedding, kind=CLIENT), kind=CLIENT)
    service.send(trace)
    service.wait(2)
    assert service.labels() == ["pass"]


@pytest.mark.parametrize("arrived", [1, 2])
def test_a_run_that_shows_a_gap_waits_for_the_batch_that_fills_it(pipeline, arrived):
    policy = 'agent: "*"\nmeasurements: [{id: a, scorer: tool_policy, version: 1, rules: [{tool: drop, forbid: true}]}]'
    service, trace = pipeline(policy), Trace()
    root = trace.agent()
    trace.chat(root, STOPS_FOR_TOOLS)
    trace.tool("drop", root)
    service.send(trace, trace.spans[:arrived])
    service.wait(5)
    service.send(trace, trace.spans[arrived:])
    service.wait(2)
    assert service.labels() == ["fail"]


def test_a_run_that_is_evicted_while_it_waits_gets_no_pass(pipeline):
    service, (agent, _) = pipeline(MANIFEST, limits={"traces": 4}), agent_and_tool_server()
    service.send(agent)
    service.wait(3)
    for _ in range(4):
        other = Trace()
        service.send(other, [other.chat(new_id())])
    service.wait(2)
    assert [score.reason for score in service.scores] == ["evicted"]


def test_a_run_that_paused_does_not_wait_for_the_tool_that_it_asked_for(pipeline):
    service, trace = pipeline(MANIFEST), Trace()
    trace.chat(trace.agent(attributes={"error.type": "GraphInterrupt"}), STOPS_FOR_TOOLS)
    service.send(trace)
    service.wait(2)
    assert service.labels() == ["pass"]
