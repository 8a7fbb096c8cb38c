"""Runs in which the sign of a fault, or of a gap, is easy to miss or to mistake."""

import json

import pytest

from support.commands import score_with
from support.scoring import brief
from support.telemetry import Trace

STEP = {"openinference.span.kind": "CHAIN"}
USER = {"role": "user", "parts": [{"type": "text", "content": "Tidy up."}]}
APPROVAL = [{"tool": "restart", "requires": "approve"}]


def request(name, call_id="a", **arguments):
    return {"role": "assistant", "parts": [{"type": "tool_call", "name": name, "id": call_id, "arguments": arguments}]}


def result(call_id="a"):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": "done"}]}


def sent(*messages):
    return {"gen_ai.input.messages": json.dumps(messages)}


def received(*messages):
    return {"gen_ai.output.messages": json.dumps(messages)}


def check(run, **keys):
    return score_with("declarative", run, checks=[{"name": "c"} | keys]).label


@pytest.mark.parametrize(
    ("afterwards", "expected"), [(None, "fail run_failed"), ("a step", "pass"), ("an answer", "pass")]
)
def test_a_crash_that_shows_only_on_the_agents_last_step_fails_the_run(afterwards, expected):
    """As OpenAI Agents records a model's call to a tool that does not exist."""
    trace = Trace()
    root = trace.agent(attributes={"final_result": "Sorry." if afterwards == "an answer" else None})
    trace.chat(trace.span("turn", root, STEP, start=1, end=4, failed=True), received(request("nope")), start=2, end=3)
    if afterwards == "a step":
        trace.span("fallback", root, STEP, start=5, end=6)

    assert brief(score_with("outcome", trace.run())) == expected


@pytest.mark.parametrize(("arguments", "calls"), [(None, 1), ({"id": 1}, 1), ({"id": 2}, 2)])
def test_a_request_from_a_much_later_input_is_not_counted_beside_its_span(arguments, calls):
    trace = Trace()
    root = trace.agent()
    trace.chat(root, start=1, end=2)
    trace.tool("get", root, arguments=arguments, start=3)
    trace.chat(root, start=4, end=5)
    trace.chat(root, sent(USER, request("get", id=1), result()), start=6, end=7)

    assert len(trace.run().tool_calls) == calls


@pytest.mark.parametrize("indent", [None, 2])
def test_a_prerequisites_result_that_is_cut_off_may_have_been_an_error(indent):
    trace = Trace()
    root = trace.agent()
    trace.tool("approve", root, result=json.dumps({"ticket": "x" * 99, "error": "denied"}, indent=indent)[:64])
    trace.tool("restart", root)

    assert brief(score_with("tool_policy", trace.run(), rules=APPROVAL)) == "skip prerequisite_unknown"


@pytest.mark.parametrize(
    ("where", "label"),
    [
        ({"span": "execute_tool delete"}, "skip"),
        ({"span": "execute_tool del*"}, "skip"),
        ({"attributes": {"gen_ai.tool.name": "delete"}}, "skip"),
        ({"attributes": {"gen_ai.operation.name": "execute_tool"}}, "skip"),
        ({"span": "execute_tool restart"}, "pass"),
        ({"attributes": {"gen_ai.tool.name": "restart"}}, "pass"),
    ],
)
def test_a_count_of_tool_spans_does_not_pass_over_a_call_that_ran_without_one(where, label):
    trace = Trace()
    root = trace.agent()
    trace.chat(root, sent(USER) | received(request("delete")), start=1, end=2)
    answer = {"role": "assistant", "parts": [{"type": "text", "content": "Done."}]}
    trace.chat(root, sent(USER, request("delete"), result()) | received(answer), start=3, end=4)

    assert check(trace.run(), where=where, max=0, **{"assert": "count_lte"}) == label


def test_langchains_structured_response_is_the_answer_and_no_tool_call():
    handed_back = {"content": "Returning structured response: ok=True", "type": "tool", "tool_call_id": "a"}
    state = {"messages": [{"type": "tool", "data": handed_back}], "structured_response": {"ok": True}}
    trace = Trace()
    root = trace.span("ops", None, {"openinference.span.kind": "AGENT", "output.value": json.dumps(state)})
    trace.chat(root, sent(USER) | received(request("Report", ok=True), request("delete", "b")))
    run = trace.run()

    assert ([call.name for call in run.tool_calls], run.output) == (["delete"], '{"ok": true}')


CUT = json.dumps([USER] * 9)[:64]


@pytest.mark.parametrize(
    ("key", "expected", "remedy"),
    [
        ("gen_ai.tool.definitions", "pass", "switch on content capture"),
        ("gen_ai.output.messages", "skip tool_calls_missing", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"),
    ],
)
def test_a_length_limit_that_cuts_only_tool_schemas_hides_nothing(key, expected, remedy):
    trace = Trace()
    root = trace.agent()
    trace.tool("approve", root, {"gen_ai.tool.json_schema": CUT})
    trace.tool("restart", root)
    trace.chat(root, {"gen_ai.response.finish_reasons": ["stop"], key: CUT})
    run = trace.run()

    assert brief(score_with("tool_policy", run, rules=APPROVAL)) == expected
    assert remedy in run.gap("output").remedy


def test_arguments_that_were_dropped_from_a_models_span_need_a_higher_limit():
    trace = Trace()
    root = trace.agent()
    trace.chat(root, dropped_attributes_count=9)
    trace.tool("get", root, result="done")

    assert "OTEL_ATTRIBUTE_COUNT_LIMIT" in trace.run().gap("tool_arguments").remedy


@pytest.mark.parametrize(("lost", "expected"), [(0, "fail missing_prerequisite"), (1, "skip dropped_attributes")])
def test_a_last_request_may_be_waiting_for_approval_if_events_were_dropped(lost, expected):
    trace = Trace()
    root = trace.agent()
    trace.chat(root, sent(USER) | received(request("restart")), start=1, end=2)
    trace.span("review", root, STEP, start=3, end=4, dropped_events_count=lost)

    assert brief(score_with("tool_policy", trace.run(), rules=APPROVAL)) == expected


def test_a_failed_last_step_that_lost_its_events_may_have_been_a_pause():
    trace = Trace()
    step = trace.span("turn", trace.agent(), STEP, start=1, end=4, failed=True, dropped_events_count=1)
    trace.chat(step, received(request("restart")), start=2, end=3)

    assert brief(score_with("outcome", trace.run())) == "skip dropped_attributes"


def test_an_output_of_null_is_no_answer():
    """A LangGraph step whose metadata is cut off reads as an agent, and most steps return nothing."""
    trace = Trace()
    trace.chat(trace.span("review", None, {"openinference.span.kind": "AGENT", "output.value": "null"}), answer="Done.")

    assert trace.run().output == "Done."
