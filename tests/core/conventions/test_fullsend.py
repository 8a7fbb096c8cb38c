import json

import pytest

from support.telemetry import fullsend_trace, key_values

PARTS = [
    {"type": "text", "content": "I will run the tests."},
    {"type": "tool_call", "id": "a", "name": "Bash", "summary": "make test"},
    {"type": "tool_call_response", "id": "a", "response": "1 failed", "is_error": True},
    {"type": "reasoning", "content": "Hmm."},
    {"type": "text", "content": "One test fails.\n"},
]
CONTENT = {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": PARTS}])}


def with_iteration(attributes, **options):
    trace = fullsend_trace(**options)
    next(span for span in reversed(trace.spans) if span.name == "agent").attributes.extend(key_values(attributes))
    return trace


def test_usage_and_cost_are_the_roots_totals_or_else_the_sum_of_iterations():
    absent = {"gen_ai.usage.input_tokens": None, "fullsend.cost_usd": "1.5"}
    run = fullsend_trace(iterations=2, attributes=absent).run()

    assert (run.input_tokens, run.cost_usd, run.model_calls) == (18_000, 1.5, [])


@pytest.mark.parametrize(
    ("attributes", "outcome"), [({"exit_code": 1}, "ok"), ({"fullsend.transcript_error": "true"}, "error")]
)
def test_a_transcript_error_fails_the_run_and_an_exit_code_does_not(attributes, outcome):
    assert fullsend_trace(attributes=attributes).run().outcome == outcome
    assert with_iteration(attributes).run().outcome == outcome


@pytest.mark.parametrize("tools", [0, 1])
def test_content_gives_the_answer_and_results_with_or_without_tool_spans(tools):
    run = with_iteration(CONTENT, tools=tools).run()
    [call] = run.tool_calls

    assert (run.input, run.output, run.tool_calls_missing) == (None, "One test fails.", False)
    assert (call.name, call.arguments, call.result, call.error) == ("Bash", None, "1 failed", "tool_error")
    assert (call.span is not None) == bool(tools)


def test_a_result_without_a_call_is_no_call():
    assert len(fullsend_trace(tools=2, unmatched=True).run().tool_calls) == 2


@pytest.mark.parametrize(
    ("attributes", "missing"),
    [
        ({}, False),
        ({"fullsend.runtime": "claude"}, False),
        ({"fullsend.runtime": "pi"}, True),
        ({"fullsend.runtime": "codex"}, True),
        ({"fullsend.tool_calls": 3}, True),
        (CONTENT | {"fullsend.runtime": "pi"}, False),
        (CONTENT | {"fullsend.runtime": "pi", "fullsend.content.truncated": True}, True),
    ],
)
def test_calls_are_missing_when_the_runtime_may_have_made_some_unseen(attributes, missing):
    assert with_iteration(attributes, tools=0).run().tool_calls_missing is missing
