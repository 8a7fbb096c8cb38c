"""The rules of `Run` that hold in every dialect."""

import pytest

from support.telemetry import Trace, genai_trace
from tracescore.core.conventions.genai import GenAI
from tracescore.core.run.document import run_document

NO_USAGE = {"gen_ai.usage.input_tokens": None, "gen_ai.usage.output_tokens": None}


def used(tokens):
    return {"gen_ai.usage.input_tokens": tokens}


def test_the_name_comes_from_agents_outside_tool_calls():
    trace = Trace()
    root = trace.span("flow", None, {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": "flow"})
    trace.agent("helper", trace.tool("delegate", root))
    assert trace.run().agent == "flow"

    trace.agent("lead", root)
    assert trace.run().agent == "lead"


@pytest.mark.parametrize(("failed_end", "outcome"), [(5, "ok"), (9, "error")])
def test_only_the_last_agent_to_end_decides_the_outcome(failed_end, outcome):
    trace = Trace()
    root = trace.agent()
    trace.agent("a", root, end=failed_end, failed=True)
    trace.agent("b", root, end=7)
    trace.agent("c", trace.tool("delegate", root), end=20, failed=True)

    assert trace.run().outcome == outcome


def test_a_wrapper_is_no_call_but_lends_its_content_to_the_last_one_inside():
    trace = Trace()
    wrapper = trace.chat(trace.agent(), used(999), asked=" Why? ", answer=" Because.\n")
    trace.chat(wrapper, NO_USAGE, failed=True, end=5)
    trace.chat(wrapper, used(7) | {"gen_ai.response.id": "r-2"}, end=6)
    run = trace.run()

    assert [call.error for call in run.model_calls] == ["error", None]
    assert (run.input_tokens, run.output, run.response_id) == (7, "Because.", "r-2")
    assert run.content(run.model_calls[1].span).sent[0].text == " Why? "


def test_a_wrappers_usage_stands_in_when_the_call_inside_has_none():
    trace = Trace()
    trace.chat(trace.chat(trace.agent(), used(42)), NO_USAGE)

    assert trace.run().input_tokens == 42


def test_one_instrumentations_calls_stay_apart_though_a_server_repeats_its_response_id():
    trace = Trace()
    root = trace.agent()
    for _ in range(2):
        trace.chat(root, {"gen_ai.response.id": "same"})

    assert len(trace.run().model_calls) == 2


def test_a_model_call_around_a_tool_is_no_wrapper_of_the_calls_in_that_tool():
    trace = Trace()
    trace.chat(trace.tool("summarise", trace.chat(trace.agent(), answer="Mine.")), answer="The tool's.")
    run = trace.run()

    assert (len(run.model_calls), run.input_tokens, run.output) == (2, 200, "Mine.")


def test_without_model_calls_agents_totals_count_once_and_sub_agents_add():
    trace = Trace()
    inner = trace.agent(parent=trace.agent(attributes=used(30)), attributes=used(30))
    trace.agent("helper", trace.tool("delegate", inner), used(5))

    assert (trace.run().input_tokens, trace.run().output_tokens) == (35, None)


def test_an_earlier_reply_is_not_the_answer_of_a_run_whose_last_call_failed():
    trace = Trace()
    root = trace.agent(failed=True)
    trace.chat(root, asked="Why?", answer="Let me look.", end=1)
    trace.chat(root, asked="Why?", failed=True, end=2)

    assert (trace.run().input, trace.run().output) == ("Why?", None)


def test_content_is_parsed_only_when_asked_for_and_only_once(monkeypatch):
    parsed = []
    monkeypatch.setattr(GenAI, "sent", lambda _, span, logs: parsed.append(("sent", span)))
    monkeypatch.setattr(GenAI, "received", lambda _, span, logs: parsed.append(("received", span)))
    run = genai_trace().run()

    assert (run.agent, run.outcome, run.input_tokens, run.response_id) == ("ops-agent", "ok", 200, None)
    assert parsed == []
    run_document(run)
    run.content(run.model_calls[0].span)
    assert len(parsed) == len(set(parsed)) > 0


def test_a_chain_deeper_than_pythons_stack_is_read():
    trace = Trace()
    span = trace.agent()
    for _ in range(700):
        span = trace.agent("helper", trace.tool("delegate", trace.chat(span)))
    document = run_document(trace.run())

    assert (len(document["model_calls"]), len(document["tool_calls"])) == (700, 700)


def test_spans_whose_parents_form_a_cycle_are_read():
    trace = Trace()
    first = trace.chat(None)
    first.parent_span_id = trace.tool("get", first).span_id
    run = trace.run()

    assert (run.root, len(run.model_calls), len(run.tool_calls)) == (None, 1, 1)
