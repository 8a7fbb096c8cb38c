"""What a run inside another means for the outer one, in a file and live."""

import pytest

from support.distributed import CLIENT, STOPS, call, processes, runs_of
from support.telemetry import SERVER, Trace, fullsend_trace, new_id
from tracescore.core.selector import SpanSelector

HANDLE = [SpanSelector(name="handle*")]
MANIFEST = """\
agent: "*"
root: {name: "handle*"}
measurements: [{id: a, scorer: tool_policy, version: 1, rules: [{tool: drop, forbid: true}]}]
"""


def incomplete(runs):
    return {run.root.name: run.incomplete for run in runs if run.root}


def proxied(*, linked=True, **proxy_fields):
    proxy, real = processes("controller", "helm")
    span = proxy.agent("proxy", proxy.span("POST /a2a", kind=SERVER), kind=SERVER, start=0, **proxy_fields)
    entry = call(proxy, span, real) if linked else real.span("POST /", new_id(), kind=SERVER, start=1)
    real.chat(real.agent("helm", entry, start=1), STOPS)
    return proxy, real


@pytest.mark.parametrize("linked", [True, False])
def test_a_proxys_empty_agent_span_is_no_run(linked):
    assert [run.agent for run in runs_of(proxied(linked=linked))] == ["helm"]


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize(("real_first", "gap"), [(False, 5), (True, 5), (True, 120)])
def test_nor_is_it_live(pipeline, linked, real_first, gap):
    service, traces = pipeline(MANIFEST), proxied(linked=linked)
    for trace in traces[::-1] if real_first else traces:
        service.send(trace)
        service.wait(gap)
        service.crash()
    service.wait(60)
    assert [score.subject.agent for score in service.scores] == ["helm"]
    assert service.buffer.state().size == 0


def test_an_agent_that_worked_and_delegated_is_a_run():
    proxy, real = proxied()
    proxy.chat(proxy.spans[1])
    assert incomplete(runs_of([proxy, real])) == {"invoke_agent proxy": False, "invoke_agent helm": False}


@pytest.mark.parametrize("attributes", [{"gen_ai.usage.input_tokens": 5}, {"gen_ai.operation.name": "invoke_workflow"}])
def test_so_is_one_that_counts_tokens_of_its_own_and_a_workflow(attributes):
    assert len(runs_of(proxied(attributes=attributes))) == 2


def test_a_failed_proxy_with_nothing_under_it_is_not_lost_beside_another_agent():
    runs = runs_of(proxied(linked=False, failed=True))
    assert {run.agent: run.outcome for run in runs} == {"proxy": "error", "helm": "ok"}


def test_an_empty_agent_is_no_proxy_for_one_that_ran_at_another_time():
    assert len(runs_of(proxied(linked=False, end=0.5))) == 2


def carved(*, remote=False):
    ops, other = processes("ops", "other" if remote else "ops")
    root = ops.agent()
    ops.chat(root, STOPS)
    step = ops.span("step", root)
    other.tool("drop", other.span("handle_cleanup", call(ops, step, other) if remote else step))
    return ops, other


@pytest.mark.parametrize("remote", [False, True])
def test_a_selected_root_that_takes_calls_from_a_run_leaves_it_incomplete(remote):
    runs = runs_of(carved(remote=remote), HANDLE)
    assert incomplete(runs) == {"invoke_agent ops-agent": True, "handle_cleanup": False}


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("gap", [0, 5, 120])
def test_it_does_so_live_long_after_the_inner_run_was_closed(pipeline, remote, gap):
    service, (ops, other) = pipeline(MANIFEST), carved(remote=remote)
    service.send(other)
    service.wait(gap)
    service.crash()
    service.send(ops)
    service.wait(7)
    assert sorted((str(score.label), score.reason) for score in service.scores)[1:] == [("skip", "incomplete")]


def test_and_when_the_outer_run_is_closed_first(pipeline):
    service, trace = pipeline(MANIFEST), Trace()
    root = trace.agent()
    trace.chat(root, STOPS)
    trace.span("POST", trace.tool("drop", trace.span("handle_cleanup", root)), kind=CLIENT)
    service.send(trace)
    service.wait(2)
    assert [(score.subject.agent, score.reason) for score in service.scores] == [("ops-agent", "incomplete")]
    service.wait(5)
    assert service.labels() == ["skip", "fail"]


def test_a_selected_root_under_a_lost_span_may_have_been_taken_from_the_run_around_it():
    ops, other = carved()
    del ops.spans[-1]
    assert incomplete(runs_of([ops, other], HANDLE))["invoke_agent ops-agent"]


@pytest.mark.parametrize("selector", [SpanSelector(name="handle*"), SpanSelector(name="invoke_agent billing")])
def test_an_agent_in_another_service_leaves_its_caller_whole_however_it_is_selected(selector):
    ops, billing = processes("ops", "billing")
    entry = call(ops, ops.tool("ask", ops.agent()), billing)
    billing.tool("refund", billing.agent("billing", billing.span("handle_request", entry)))
    assert [run.incomplete for run in runs_of([ops, billing], [selector])] == [False, False]


def test_a_selected_span_with_no_agents_work_under_it_stays_in_its_run():
    trace = Trace()
    trace.span("DELETE", trace.span("handle_cleanup", trace.agent()))
    assert [(len(run.spans), run.incomplete) for run in trace.runs(*HANDLE)] == [(3, False)]


@pytest.mark.parametrize(("inner", "lacks"), [("ops-agent", False), ("helper", True)])
def test_a_root_nested_in_itself_leaves_the_outer_run_whole_if_both_are_one_agents(inner, lacks):
    trace = Trace()
    outer = trace.agent()
    trace.tool("drop", trace.agent(inner, trace.tool("recurse", outer)))
    assert [run.incomplete for run in trace.runs(SpanSelector(name="invoke_agent *"))] == [lacks, False]


def test_a_fullsend_run_leaves_the_one_around_it_whole_even_if_selected():
    trace = fullsend_trace()
    trace.fullsend("review", parent=trace.root)
    assert [run.incomplete for run in trace.runs(SpanSelector(name="run"))] == [False, False]
