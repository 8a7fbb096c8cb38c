"""Pairing tool spans with the model's requests."""

import json

from support.telemetry import Trace

STOPPED = {"gen_ai.response.finish_reasons": ["tool_calls"]}


def request(name, call_id=None, **arguments):
    return {"type": "tool_call", "name": name, "id": call_id, "arguments": arguments}


def asks(*parts):
    return {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}])} | STOPPED


def hands_back(*results, after=()):
    parts = [{"type": "tool_call_response", "id": call_id, "response": response} for call_id, response in results]
    messages = [{"role": "assistant", "parts": after}, {"role": "tool", "parts": parts}]
    return {"gen_ai.input.messages": json.dumps(messages)}


def started():
    trace = Trace()
    return trace, trace.agent()


def seen(trace):
    return [(call.name, call.arguments, call.result, call.span is not None) for call in trace.run().tool_calls]


def test_parallel_calls_pair_by_id_and_keep_the_order_they_started_in():
    trace, root = started()
    trace.chat(root, asks(request("get", "a", n=1), request("get", "b", n=2)))
    trace.tool("get", root, {"gen_ai.tool.call.id": "b"}, result="two")
    trace.tool("get", root, {"gen_ai.tool.call.id": "a"}, result="one")

    assert seen(trace) == [("get", {"n": 2}, "two", True), ("get", {"n": 1}, "one", True)]


def test_without_ids_equal_arguments_pair_before_order_does():
    trace, root = started()
    trace.chat(root, asks(request("get", n=1), request("get", n=2), request("get", n=3)))
    trace.tool("get", root, arguments={"n": 3}, result="three")
    trace.tool("get", root, result="one")
    trace.tool("get", root, result="two")

    assert [(arguments["n"], result) for _, arguments, result, _ in seen(trace)] == [
        (3, "three"),
        (1, "one"),
        (2, "two"),
    ]


def test_the_models_arguments_outrank_those_on_the_span():
    trace, root = started()
    trace.chat(root, asks(request("get", "a", n=1)))
    trace.tool("get", root, {"gen_ai.tool.call.id": "a"}, arguments={"n": 1, "context": "injected"})

    assert seen(trace) == [("get", {"n": 1}, None, True)]


def test_a_request_that_was_never_run_does_not_take_the_span_of_its_retry():
    trace, root = started()
    trace.chat(root, asks(request("get", "a", n="bad")), start=1, end=2)
    trace.chat(root, hands_back(("a", "invalid")) | asks(request("get", "b", n=1)), start=3, end=4)
    trace.tool("get", root, result="one", start=5)

    assert seen(trace) == [("get", {"n": "bad"}, "invalid", False), ("get", {"n": 1}, "one", True)]


def test_a_request_with_no_span_keeps_its_place_among_its_neighbours():
    trace, root = started()
    trace.chat(root, asks(request("first", "a"), request("second", "b"), request("third", "c")), start=1, end=2)
    trace.tool("first", root, start=3)
    trace.tool("third", root, start=4)

    assert [name for name, *_ in seen(trace)] == ["first", "second", "third"]


def test_a_model_that_reuses_ids_gets_each_turns_own_result():
    trace, root = started()
    trace.chat(root, asks(request("get", "0", n=1)), start=1, end=2)
    trace.chat(root, hands_back(("0", "one")) | asks(request("get", "0", n=2)), start=3, end=4)
    trace.chat(root, hands_back(("0", "one"), ("0", "two")), start=5, end=6)

    assert seen(trace) == [("get", {"n": 1}, "one", False), ("get", {"n": 2}, "two", False)]


def test_ids_pair_even_when_the_tools_clock_is_behind():
    trace, root = started()
    trace.chat(root, asks(request("get", "a", n=1)), start=5)
    trace.tool("get", root, {"gen_ai.tool.call.id": "a"}, start=4)

    assert seen(trace) == [("get", {"n": 1}, None, True)]


def test_calls_of_earlier_runs_in_the_history_are_not_this_runs():
    trace, root = started()
    trace.chat(root, hands_back(("old", "done"), after=[request("restart", "old")]), answer="Hello.")

    assert seen(trace) == []
    assert not trace.run().tool_calls_missing


def test_a_reply_that_was_not_captured_is_read_from_the_next_input():
    trace, root = started()
    trace.chat(root, STOPPED)
    trace.chat(root, hands_back(("a", "one"), after=[request("get", "a", n=1)]))

    assert seen(trace) == [("get", {"n": 1}, "one", False)]


def test_two_layers_of_instrumentation_make_one_call_but_recursion_makes_two():
    trace, root = started()
    outer = trace.tool("get", root, arguments={"n": 1})
    trace.span("tools/call get", outer, {"gen_ai.tool.name": "get", "gen_ai.tool.call.result": "one"})
    trace.tool("walk", trace.tool("walk", root))

    assert seen(trace) == [("get", {"n": 1}, "one", True), ("walk", None, None, True), ("walk", None, None, True)]


def test_calls_are_missing_when_the_request_is_cut_off_and_there_is_no_span():
    trace, root = started()
    whole = asks(request("restart", "a", service="checkout"))["gen_ai.output.messages"]
    trace.chat(root, asks(request("approve", "b")))
    trace.chat(root, STOPPED | {"gen_ai.output.messages": whole[:-20]})

    assert trace.run().tool_calls_missing
    trace.tool("restart", root)
    assert not trace.run().tool_calls_missing


def test_arguments_that_are_cut_off_or_nested_too_deeply_are_not_captured():
    trace, root = started()
    for arguments in ('{"service": "check', '{"a":' * 200 + "1" + "}" * 200, "[" * 100_000):
        trace.tool("get", root, {"gen_ai.tool.call.arguments": arguments})

    assert [call.arguments for call in trace.run().tool_calls] == [None, None, None]
