"""Each sign that a fact is partial, and what is still read."""

import json

import pytest

from support.telemetry import Trace, fullsend_trace, genai_trace


def finish(reason):
    return {"gen_ai.response.finish_reasons": [reason]}


def request(name, call_id):
    return {"role": "assistant", "parts": [{"type": "tool_call", "name": name, "id": call_id, "arguments": {}}]}


def result(call_id):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": "done"}]}


USER = {"role": "user", "parts": [{"type": "text", "content": "Tidy up."}]}
NO_USAGE = {"gen_ai.usage.input_tokens": None, "gen_ai.usage.output_tokens": None}


def exchange(sent, *received):
    return {"gen_ai.input.messages": json.dumps(sent), "gen_ai.output.messages": json.dumps(received)}


def run_of(*steps):
    """A step is a model call's attributes, or a tool's name. Each ends before the next begins."""
    trace = Trace()
    root = trace.agent()
    for second, step in enumerate(steps, 1):
        times = {"start": second, "end": second + 0.5}
        trace.tool(step, root, **times) if isinstance(step, str) else trace.chat(root, step, **times)
    return trace.run()


def reason(run, fact):
    return (gap := run.gap(fact)) and gap.reason


@pytest.mark.parametrize(
    ("steps", "whole"),
    [
        ([finish("stop")], True),
        ([finish("tool_calls"), "get", finish("stop")], True),
        ([{}, "get", {}], True),
        ([{"error.type": "500"}], True),
        ([finish("tool_calls"), "get", finish("tool_calls"), finish("stop")], False),
        ([finish("tool_calls"), finish("tool_calls"), "get", "get", finish("stop")], False),
        ([{}], False),
        ([], False),
        ([finish("stop") | {"gen_ai.provider.name": "gcp.gemini"}] * 2, False),
    ],
)
def test_tool_calls_without_content(steps, whole):
    assert reason(run_of(*steps), "tool_calls") == (None if whole else "tool_calls_missing")


def test_a_call_that_only_a_later_input_shows_is_a_call_and_its_model_call_is_lost():
    first, lost = request("get", "a"), request("delete", "b")
    run = run_of(exchange([USER], first), "get", exchange([USER, first, result("a"), lost, result("b")]))

    assert [(call.name, call.ran, bool(call.span)) for call in run.tool_calls] == [
        ("get", True, True),
        ("delete", True, False),
    ]
    assert reason(run, "input_tokens") == "incomplete"


@pytest.mark.parametrize("resumed", [False, True])
def test_an_earlier_turns_call_is_not_this_runs(resumed):
    history = [USER, request("delete", "old"), result("old"), *([] if resumed else [USER])]
    first = request("get", "a")
    run = run_of(exchange(history, first), "get", exchange([*history, first, result("a")]))

    assert [call.name for call in run.tool_calls] == ["get"]
    assert run.gap("input_tokens") is None


def test_a_call_whose_id_changes_in_the_next_input_counts_once():
    run = run_of(exchange([USER], request("get", None)), exchange([USER, request("get", "new"), result("new")]))

    assert [(call.name, call.result) for call in run.tool_calls] == [("get", "done")]


@pytest.mark.parametrize(
    ("second_call", "gap"),
    [
        ({}, None),
        (NO_USAGE | {"error.type": "429"}, None),
        (NO_USAGE, "partial_usage"),
        (dict.fromkeys(NO_USAGE, 0), "partial_usage"),
    ],
)
def test_tokens_are_a_lower_bound_when_a_call_that_did_not_fail_has_none(second_call, gap):
    assert reason(run_of({}, second_call), "input_tokens") == gap


@pytest.mark.parametrize(("given", "total"), [(4, 32_312), (40_000, 40_000)])
def test_cached_tokens_are_added_where_the_input_count_cannot_hold_them(given, total):
    trace = Trace()
    counts = {"prompt": given, "prompt_details.cache_read": 16_000, "prompt_details.cache_write": 16_308}
    attributes = {f"llm.token_count.{key}": count for key, count in counts.items()}
    trace.span("query", None, {"openinference.span.kind": "AGENT"} | attributes)

    assert trace.run().input_tokens == total


@pytest.mark.parametrize("attributes", [{"fullsend.tool_spans.dropped": 3}, {"fullsend.tool_calls": 5}])
def test_fullsend_counts_the_calls_that_it_has_no_span_for(attributes):
    trace = fullsend_trace(iterations=0, attributes={"fullsend.iterations": 1})
    trace.tool("Bash", trace.span("agent", trace.root, attributes))

    assert reason(trace.run(), "tool_calls") == "tool_calls_missing"


def test_an_answer_that_ends_at_the_length_limit_is_not_captured():
    trace = Trace()
    root = trace.agent(attributes={"final_result": "x" * 64})
    trace.chat(root, {"gen_ai.input.messages": json.dumps([USER] * 3)[:64]})

    assert trace.run().output is None
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in trace.run().gap("output").remedy


@pytest.mark.parametrize(("answer", "outcome"), [(None, "error"), ("Sorry, try later.", "ok")])
def test_a_failed_last_model_call_or_an_exception_fails_a_run_without_an_answer(answer, outcome):
    failed, raised = Trace(), Trace()
    failed.chat(failed.agent(attributes={"final_result": answer}), failed=True)
    raised.chat(raised.agent(events=[{"name": "exception"}]), answer=answer)

    assert (failed.run().outcome, raised.run().outcome) == (outcome, outcome)


def test_a_pause_is_no_failure_and_has_no_answer():
    run = genai_trace(attributes={"error.type": "langgraph.errors.GraphInterrupt"}).run()

    assert (run.outcome, run.paused, run.output, run.gap("output")) == ("ok", True, None, None)
    assert genai_trace(attributes={"error.type": "KeyboardInterrupt"}).run().outcome == "error"


@pytest.mark.parametrize(
    ("outer", "names"), [("ops_get_status", ["ops_get_status"]), ("check_up", ["check_up", "get_status"])]
)
def test_an_mcp_servers_span_is_its_clients_call_only_under_a_prefix(outer, names):
    trace = Trace()
    trace.tool("get_status", trace.tool(outer, trace.agent()), {"mcp.method.name": "tools/call"})

    assert [call.name for call in trace.run().tool_calls] == names
