"""Which span starts a run, and which spans belong to it."""

import pytest

from support.telemetry import REMOTE, SERVER, Trace, fullsend_trace, new_id
from tracescore.core.selector import SpanSelector
from tracescore.receiver.files import runs_in


def shape(runs):
    return sorted((run.root.name if run.root else "", len(run.spans)) for run in runs)


@pytest.mark.parametrize("parent", [None, bytes(8)])
def test_an_absent_or_all_zero_parent_is_no_parent(parent):
    trace = Trace()
    trace.chat(trace.agent(parent=parent))
    assert not trace.run().orphaned


def test_the_outermost_agent_is_the_root_and_sub_agents_belong_to_it():
    trace = Trace()
    handler = trace.span("POST /ask", new_id(), kind=SERVER)
    outer = trace.agent("outer", trace.span("middleware", handler))
    trace.chat(trace.agent("inner", trace.tool("delegate", outer)))
    assert shape(trace.runs()) == [("invoke_agent outer", 4)]


def test_sibling_agents_under_a_handler_are_separate_runs():
    trace = Trace()
    handler = trace.span("POST /ask")
    for name in ("first", "second"):
        trace.chat(trace.agent(name, handler))
    assert shape(trace.runs()) == [("invoke_agent first", 2), ("invoke_agent second", 2)]


@pytest.mark.parametrize("entry", [{"kind": SERVER}, {"flags": REMOTE}])
def test_an_agent_in_another_service_is_a_run_of_its_own(entry):
    trace = Trace()
    call = trace.tool("ask_billing", trace.agent("caller"))
    trace.chat(trace.agent("billing", trace.span("POST /billing", call, **entry)))
    assert shape(trace.runs()) == [("invoke_agent billing", 2), ("invoke_agent caller", 3)]


def test_model_calls_without_an_agent_take_the_lowest_span_over_them_and_the_tools():
    trace = Trace()
    work = trace.span("work", trace.span("GET /"))
    trace.chat(trace.span("think", work))
    trace.chat(trace.agent("helper", trace.tool("search", work)))
    assert shape(trace.runs()) == [("work", 6)]


def test_a_lone_model_call_is_its_own_root():
    trace = Trace()
    trace.chat(trace.span("GET /"))
    assert shape(trace.runs()) == [("chat small-model", 1)]


def test_a_gateways_model_call_belongs_to_the_caller():
    trace = Trace()
    client_call = trace.chat(trace.agent())
    trace.chat(trace.span("POST /v1/chat", client_call, kind=SERVER))
    assert shape(trace.runs()) == [("invoke_agent ops-agent", 4)]


def test_a_selected_root_needs_no_ancestors_and_takes_the_agents_under_it():
    trace = Trace()
    ticket = trace.span("handle_ticket", new_id(), {"queue": "urgent"})
    trace.chat(trace.agent(parent=ticket))
    for selector in (SpanSelector(name="handle_*"), SpanSelector(attributes={"queue": "urgent"})):
        [run] = trace.runs(selector)
        assert (run.root.name, len(run.spans), run.orphaned, run.incomplete) == ("handle_ticket", 3, False, False)


def test_a_fullsend_run_inside_another_is_left_out_of_it():
    trace = fullsend_trace(tools=1)
    trace.fullsend(parent=trace.root, tools=3)
    assert shape(trace.runs()) == [("run", 4), ("run", 6)]


def test_fullsend_is_known_by_its_attributes_under_any_service_name():
    trace = Trace("ci")
    trace.span("agent", trace.span("run", new_id()), {"fullsend.cost_usd": 1.0})
    assert (trace.run().root.name, trace.run().convention) == ("run", "fullsend")


def test_plain_traffic_and_a_lone_create_agent_are_no_run():
    trace = Trace()
    trace.span("run", trace.span("GET /"))
    trace.span("create_agent", None, {"gen_ai.operation.name": "create_agent"})
    assert trace.runs() == trace.runs(SpanSelector(name="GET /")) == []


def test_agents_that_lack_only_an_ancestor_are_scored_as_orphans():
    trace, lost = Trace(), new_id()
    for name in ("first", "second"):
        trace.chat(trace.agent(name, lost))
    assert [(run.orphaned, run.incomplete) for run in trace.runs()] == [(True, False)] * 2


def test_everything_without_a_root_makes_one_rootless_run():
    trace = Trace()
    trace.tool("a", new_id())
    trace.chat(new_id())
    assert shape(trace.runs()) == [("", 2)]


def test_an_orphan_is_a_hole_only_in_a_run_that_it_could_belong_to():
    trace = Trace()
    trace.agent("early", start=0, end=10)
    trace.agent("late", start=20, end=30)
    trace.tool("lost", new_id(), start=25, end=26)
    assert {run.agent: run.incomplete for run in trace.runs() if run.root} == {"early": False, "late": True}


def test_a_cycle_of_parents_ends_and_loses_no_span():
    trace = Trace()
    first = trace.agent("first")
    first.parent_span_id = trace.agent("second", first).span_id
    own_parent = trace.chat(None)
    own_parent.parent_span_id = own_parent.span_id
    assert shape(trace.runs()) == [("", 3)]


def test_a_fullsend_root_in_a_cycle_is_still_scored():
    trace = fullsend_trace(tools=1)
    trace.root.parent_span_id = trace.spans[-1].span_id
    run = trace.run()
    assert (len(run.spans), run.agent, len(run.tool_calls)) == (4, "triage", 1)


def test_a_chain_far_deeper_than_the_recursion_limit():
    trace = Trace()
    parent = trace.span("top")
    trace.chat(parent)
    for _ in range(5000):
        parent = trace.span("step", parent)
    trace.chat(parent)
    assert shape(trace.runs()) == [("top", 5003)]


def test_a_sibling_of_a_selected_root_is_no_hole_in_it():
    trace, worker = Trace(), new_id()
    trace.chat(trace.span("handle", worker))
    trace.span("heartbeat", worker)
    assert [run.incomplete for run in trace.runs(SpanSelector(name="handle"))] == [False]


def test_an_inferred_root_has_a_hole_anywhere_under_its_local_root():
    trace = Trace()
    trace.chat(trace.span("POST /", start=0, end=10), start=1, end=2)
    trace.tool("write", new_id(), start=5, end=6)
    assert [run.incomplete for run in trace.runs() if run.root] == [True]


@pytest.mark.parametrize(("flags", "hole"), [(0, True), (0x100, False)])
def test_an_orphan_in_another_service_is_a_hole_unless_its_parent_is_known_to_be_there_too(flags, hole):
    trace, other = Trace(), Trace("other")
    other.id = trace.id
    trace.agent()
    other.tool("write", new_id(), flags=flags)
    assert [run.incomplete for run in runs_in(trace.id, trace.records() + other.records(), ()) if run.root] == [hole]


def test_a_selected_root_whose_work_hangs_from_a_lost_span_is_an_incomplete_run():
    trace = Trace()
    trace.span("handle", new_id())
    trace.chat(new_id())
    assert [run.incomplete for run in trace.runs(SpanSelector(name="handle")) if run.root] == [True]
