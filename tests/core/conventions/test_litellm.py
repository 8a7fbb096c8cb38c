"""What the recordings do not show of LiteLLM's default form, which writes onto the caller's span."""

import pytest

from support.telemetry import EPOCH_NS, Trace, key_values

SUMMARY = {
    "litellm.call_id": "1",
    "llm.request.type": "completion",
    "gen_ai.operation.name": "chat",
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 10,
    "gen_ai.response.finish_reasons": '["stop"]',
}
RAW = {
    "llm.openai.messages": repr([{"role": "user", "content": "Hi"}]),
    "llm.openai.choices": repr([{"finish_reason": "stop", "message": {"role": "assistant", "content": "Hello"}}]),
    "llm.openai.usage": repr({"prompt_tokens": 100, "completion_tokens": 10}),
}


@pytest.mark.parametrize(("raised_at", "outcome"), [(1, "ok"), (4, "error")])
def test_an_exception_fails_the_run_unless_a_call_succeeded_after_it(raised_at, outcome):
    trace, raised = Trace(), key_values({"exception.type": "RateLimitError"})
    event = {"name": "exception", "time_unix_nano": EPOCH_NS + raised_at * 10**9, "attributes": raised}
    root = trace.agent(attributes=SUMMARY | {"error.type": "RateLimitError"}, events=[event])
    trace.span("raw_gen_ai_request", root, RAW, start=2, end=3)

    assert trace.run().outcome == outcome


def test_a_tool_that_calls_a_model_stays_a_tool():
    trace = Trace()
    trace.span("raw_gen_ai_request", trace.tool("summarise", trace.agent(), SUMMARY), RAW)
    run = trace.run()

    assert ([call.name for call in run.tool_calls], len(run.model_calls), run.input_tokens) == (["summarise"], 1, 100)


def test_a_traceloop_workflow_stays_the_agent():
    trace = Trace()
    root = trace.span("ops.agent", None, SUMMARY | {"traceloop.span.kind": "agent", "traceloop.entity.name": "ops"})
    for _ in range(2):
        trace.span("raw_gen_ai_request", root, RAW)
    run = trace.run()

    assert (run.agent, run.input_tokens) == ("ops", 200)


def test_an_embedding_is_no_model_call():
    trace = Trace(scope="litellm")
    trace.span("raw_gen_ai_request", None, {"llm.openai.input": "['a']", "llm.openai.data": "[]"})
    trace.span("litellm_request", None, SUMMARY | {"llm.request.type": "aembedding"})

    assert trace.runs() == []


@pytest.mark.parametrize("name", ["invoke_agent ops", "handle request"])
def test_without_raw_spans_the_last_call_does_not_stand_for_all(name):
    trace = Trace()
    trace.span(name, None, SUMMARY)
    run = trace.run()

    assert all("USE_OTEL_LITELLM_REQUEST_SPAN" in run.gap(fact).remedy for fact in ("tool_calls", "input_tokens"))
