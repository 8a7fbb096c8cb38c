import pytest

from support.telemetry import Trace


def spring(trace, kind, parent=None, attributes=None):
    return trace.span(kind, parent, {"gen_ai.operation.name": "framework", "spring.ai.kind": kind} | (attributes or {}))


def chat(trace, parent, given, returned, reason):
    usage = {"gen_ai.usage.input_tokens": str(given), "gen_ai.usage.output_tokens": str(returned)}
    reasons = {"gen_ai.operation.name": "chat", "gen_ai.response.finish_reasons": f'["{reason}"]'}
    return trace.span("chat m", parent, usage | reasons)


@pytest.mark.parametrize(
    ("parent", "reason", "second", "total"),
    [
        pytest.param("advisor", "TOOL_CALLS", 230, 230, id="the loop of version 1"),
        pytest.param("advisor", "STOP", 230, 330, id="two calls"),
        pytest.param("application", "TOOL_CALLS", 230, 230, id="the same loop without a chat client"),
        pytest.param("application", "TOOL_CALLS", 130, 230, id="the application's own loop"),
    ],
)
def test_running_totals_are_counted_once(parent, reason, second, total):
    trace = Trace()
    above = spring(trace, "advisor", spring(trace, "chat_client")) if parent == "advisor" else trace.span("ask")
    chat(trace, above, 100, 10, reason)
    spring(trace, "tool_call", above)
    chat(trace, above, second, 20, "STOP")
    run = trace.run()

    assert run.input_tokens == total
    assert run.model_calls[-1].finish_reason == "stop"


def test_steps_under_advisors_of_their_own_hold_their_own_tokens():
    trace = Trace()
    root = spring(trace, "chat_client")
    chat(trace, spring(trace, "advisor", root), 100, 10, "TOOL_CALLS")
    chat(trace, spring(trace, "advisor", root), 900, 20, "STOP")

    assert trace.run().input_tokens == 1000


@pytest.mark.parametrize(
    ("written", "result", "succeeded"),
    [
        ('"ok"', "ok", True),
        ('{"up": true}', {"up": True}, True),
        ("null", None, True),
        ('"cut o', None, None),
        ("[404] no such service", None, None),
        ("All is well.", "All is well.", None),
        ("Error: no such service", "Error: no such service", False),
    ],
)
def test_a_result_that_is_not_json_may_have_been_thrown_or_returned(written, result, succeeded):
    trace = Trace()
    spring(trace, "tool_call", spring(trace, "chat_client"), {"spring.ai.tool.call.result": written})
    [call] = trace.run().tool_calls

    assert (call.result, call.succeeded) == (result, succeeded)
