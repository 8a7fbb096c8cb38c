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
    trace = Trace()
    root = trace.agent(attributes=SUMMARY | {"error.type": "RateLimitError"}, events=raised(raised_at))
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


CALLERS = {
    "langfuse": ("langfuse-sdk", "langfuse.observation.type", "agent", "span", "tool"),
    "mlflow": ("mlflow.tracing.provider", "mlflow.spanType", '"AGENT"', '"UNKNOWN"', '"TOOL"'),
    "openinference": (None, "openinference.span.kind", "AGENT", "CHAIN", "TOOL"),
    "openllmetry": (None, "traceloop.span.kind", "agent", "task", "tool"),
}


def caller(dialect, kind, attributes=None, **fields):
    """A trace whose one span belongs to another library, and holds LiteLLM's summary of its last call."""
    scope, key, *kinds = CALLERS[dialect]
    trace = Trace(scope=scope)
    own = {key: kinds[("agent", "function", "tool").index(kind)], "traceloop.entity.name": "ops"}
    return trace, trace.span("ops", None, SUMMARY | own | (attributes or {}), **fields)


def raised(at):
    attributes = key_values({"exception.type": "RuntimeError"})
    return [{"name": "exception", "time_unix_nano": EPOCH_NS + at * 10**9, "attributes": attributes}]


@pytest.mark.parametrize(
    ("dialect", "kind"), [*((name, "agent") for name in CALLERS), ("langfuse", "function"), ("mlflow", "function")]
)
def test_another_librarys_span_keeps_its_dialect_and_name(dialect, kind):
    trace, root = caller(dialect, kind)
    for _ in range(2):
        trace.span("raw_gen_ai_request", root, RAW)
    run = trace.run()

    assert (run.convention, run.agent, run.input_tokens, run.paused) == (dialect, "ops", 200, False)
    assert run.gap("input_tokens") is None


@pytest.mark.parametrize("kind", ["agent", "function"])
@pytest.mark.parametrize("dialect", CALLERS)
def test_nor_does_the_last_call_stand_for_all_on_another_librarys_span(dialect, kind):
    run = caller(dialect, kind)[0].run()

    assert run.input_tokens is None
    assert "USE_OTEL_LITELLM_REQUEST_SPAN" in run.gap("input_tokens").remedy


def test_a_langfuse_agent_that_crashes_after_a_call_failed_although_its_status_is_ok():
    trace, root = caller("langfuse", "agent", {"langfuse.observation.level": "ERROR"})
    trace.span("raw_gen_ai_request", root, RAW)

    assert trace.run().outcome == "error"


@pytest.mark.parametrize(("raised_at", "error"), [(1, None), (4, "RuntimeError")])
@pytest.mark.parametrize("dialect", [*CALLERS, "genai"])
def test_a_tool_that_raises_after_a_call_failed_although_its_status_is_ok(dialect, raised_at, error):
    if dialect == "genai":
        trace = Trace()
        tool = trace.tool("ops", None, SUMMARY, events=raised(raised_at))
    else:
        trace, tool = caller(dialect, "tool", events=raised(raised_at))
    trace.span("raw_gen_ai_request", tool, RAW, start=2, end=3)
    tool.parent_span_id = trace.agent().span_id

    assert [call.error for call in trace.run().tool_calls] == [error]
