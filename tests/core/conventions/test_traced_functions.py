"""The Langfuse SDK, MLflow Tracing and LangSmith, beyond what `test_recordings.py` checks of every recording."""

import json

import pytest

from support.telemetry import FIXTURES, Trace
from tracescore.core.conventions import reader
from tracescore.receiver.files import read_traces, runs_in

SDKS = ("langfuse", "mlflow", "langsmith")
RECORDINGS = sorted(path.name.partition(".")[0] for sdk in SDKS for path in FIXTURES.glob(f"frameworks/{sdk}-*.gz"))
WITHOUT_PAUSES = {"langfuse-old-langchain", "mlflow-old-langchain"}
LANGFUSE_KEYS = [f"langfuse.observation.{key}" for key in ("type", "input", "output")]
ASKED = [{"role": "user", "content": "Is checkout healthy?"}]
ANSWERED = {"role": "assistant", "content": "Yes."}


def recorded(name):
    traces = read_traces([FIXTURES / "frameworks" / f"{name}.jsonl.gz"], pytest.fail)
    runs = [run for trace_id, records in traces for run in runs_in(trace_id, records, ())]
    return sorted(runs, key=lambda run: run.root.start_ns)


def attributes(sdk, kind, given=None, returned=None):
    """A function's span as the SDK writes it. `kind` is `function`, `model` or `tool`."""
    keys, kinds = {
        "langfuse": (LANGFUSE_KEYS, ("span", "generation", "tool")),
        "mlflow": (("mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"), ("UNKNOWN", "CHAT_MODEL", "TOOL")),
        "langsmith": (("langsmith.span.kind", "gen_ai.prompt", "gen_ai.completion"), ("chain", "llm", "tool")),
    }[sdk]  # fmt: skip
    values = (kinds[("function", "model", "tool").index(kind)], given, returned)
    return {
        key: value if isinstance(value, str) and sdk != "mlflow" else json.dumps(value)
        for key, value in zip(keys, values, strict=True)
        if value is not None
    }


def run_of(sdk, *, root=None, model=None, tool=None):
    trace = Trace()
    top = trace.span("support", None, attributes(sdk, "function") | (root or {}), start=0, end=10)
    if tool:
        trace.span("get_status", top, tool, start=1, end=2)
    trace.span("chat", top, attributes(sdk, "model", ASKED, ANSWERED) | (model or {}), start=3, end=4)
    return trace.run()


@pytest.mark.parametrize("name", RECORDINGS)
def test_dialect_instructions_and_conversation(name):
    runs = recorded(name)
    turns = [run for run in runs if run.input in ("Is cart healthy?", "Then restart it.")]

    assert {run.convention for run in runs} == {name.partition("-")[0]}
    assert {run.instructions for run in runs} == {"You run operations."}
    assert [run.conversation_id for run in turns] == ["chat-5", "chat-5"]


@pytest.mark.parametrize(
    "name", [name for name in RECORDINGS if name.endswith("langchain") and name not in WITHOUT_PAUSES]
)
def test_a_pause_is_no_failure_and_its_call_has_not_run(name):
    *others, paused, resumed = recorded(name)

    assert (paused.paused, paused.outcome, paused.tool_calls[0].ran) == (True, "ok", False)
    assert resumed.tool_calls[0].succeeded
    assert [reader(run.root).is_resumption(run.root) for run in (paused, resumed)] == [False, "semconv" not in name]
    assert not any(run.paused for run in (*others, resumed))


@pytest.mark.parametrize("sdk", SDKS)
def test_a_retrievers_documents(sdk):
    assert recorded(f"{sdk}-openai")[4].documents == ["Cart is owned by the shop team."]


@pytest.mark.parametrize("sdk", ["langfuse", "mlflow"])
def test_a_guardrails_model_does_not_speak_for_the_agent(sdk):
    run = recorded(f"{sdk}-openai")[4]

    assert (len(run.model_calls), len(run.own_models)) == (3, 2)


@pytest.mark.parametrize("name", [f"{sdk}-{style}" for sdk in SDKS for style in ("openai", "langchain", "anthropic")])
def test_cached_tokens_are_a_part_of_the_input(name):
    call = recorded(name)[0].model_calls[0]

    assert (call.input_tokens, reader(call.span).usage(call.span).cache_read_tokens) == (100, 40)


@pytest.mark.parametrize("sdk", SDKS)
def test_a_run_of_one_model_call_is_rooted_at_the_outermost_function(sdk):
    trace = Trace()
    request = trace.span("POST /chat", None, start=0, end=10)
    top = trace.span("support", request, attributes(sdk, "function"), start=1, end=9, failed=True)
    step = trace.span("ask_model", top, attributes(sdk, "function"), start=2, end=5)
    trace.span("chat", step, attributes(sdk, "model", ASKED, ANSWERED), start=3, end=4)

    run = trace.run()

    assert (run.span_id, run.agent, run.outcome) == (top.span_id.hex(), "support", "error")


@pytest.mark.parametrize("sdk", SDKS)
def test_a_function_without_a_model_call_is_no_run(sdk):
    trace = Trace()
    trace.span("index_documents", None, attributes(sdk, "function", {"input": "a"}, "done"))

    assert trace.runs() == []


@pytest.mark.parametrize("sdk", SDKS)
def test_a_question_beside_earlier_messages_is_the_request(sdk):
    given = {"messages": [{"role": "user", "content": "Hello."}, ANSWERED], "question": "Is checkout healthy?"}

    assert run_of(sdk, root=attributes(sdk, "function", given)).input == "Is checkout healthy?"


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize(
    "mark", ["<fully masked due to failed mask function>", "[REDACTED]", "<generator>", "<app.Reply object at 0x7f3a>"]
)
def test_what_is_masked_or_unserialisable_is_not_captured(sdk, mark):
    hidden = {kind: attributes(sdk, kind, mark, mark) for kind in ("function", "model", "tool")}

    run = run_of(sdk, root=hidden["function"], model=hidden["model"], tool=hidden["tool"])

    assert (run.input, run.output, run.tool_calls[0].arguments, run.tool_calls[0].result) == (None,) * 4
    assert all(map(run.gap, ("input", "output", "tool_arguments", "tool_results")))


def test_what_langsmith_hides_is_not_an_empty_list_of_arguments():
    run = run_of("langsmith", tool=attributes("langsmith", "tool", {}, {}))

    assert run.gap("tool_arguments").reason == "no_arguments"
    assert run.gap("tool_results").reason == "no_tool_results"


@pytest.mark.parametrize(
    ("sdk", "key", "amounts"),
    [
        ("langfuse", "langfuse.observation.cost_details", {"input": 0.25, "output": 0.5}),
        ("langfuse", "langfuse.observation.cost_details", {"input": 0.25, "total": 0.75}),
        ("mlflow", "mlflow.llm.cost", {"input_cost": 0.25, "output_cost": 0.5, "total_cost": 0.75}),
        ("langsmith", "langsmith.metadata.usage_metadata", {"input_tokens": 9, "input_cost": 0.25, "output_cost": 0.5}),
    ],
)
def test_cost(sdk, key, amounts):
    assert run_of(sdk, model={key: json.dumps(amounts)}).cost_usd == 0.75


@pytest.mark.parametrize(
    "counts",
    [
        {"input": 60, "input_cache_read": 40, "output": 6, "output_reasoning": 4},
        {"input": 100, "input_cache_read": 40, "output": 10, "output_reasoning": 4, "total": 110},
        {"input": 100, "input_priority": 100, "output": 10},
        {"input": 55, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 5, "output": 10},
        {"prompt_tokens": 100, "cache_read_input_tokens": 40, "completion_tokens": 10},
    ],
)
def test_langfuse_counts_each_token_once(counts):
    run = run_of("langfuse", model={"langfuse.observation.usage_details": json.dumps(counts)})

    assert (run.input_tokens, run.output_tokens) == (100, 10)


def test_langfuses_error_level_is_a_failure_without_a_status():
    assert run_of("langfuse", root={"langfuse.observation.level": "ERROR"}).outcome == "error"


def test_langfuses_attributes_on_another_librarys_span_leave_it_in_its_dialect():
    trace = Trace()
    trace.chat(trace.agent(attributes={"langfuse.observation.type": "span"}), asked="Hello.", answer="Hi.")

    assert (trace.run().convention, trace.run().agent) == ("genai", "ops-agent")


def test_an_mlflow_result_that_is_cut_off_still_shows_its_error():
    run = run_of("mlflow", tool=attributes("mlflow", "tool") | {"mlflow.spanOutputs": '"Error: no such serv'})

    assert (run.tool_calls[0].result, run.tool_calls[0].error) == (None, "tool_error")


@pytest.mark.parametrize(
    "passed",
    [
        lambda service: {"args": [service, 3], "kwargs": {}},
        lambda service: {"args": [service], "kwargs": {"days": 3}},
        lambda service: {"args": [{"service": service, "days": 3}], "kwargs": {}},
    ],
    ids=["by position", "some by name", "as one object"],
)
@pytest.mark.parametrize("dialect", ["langfuse", "openinference", "openllmetry"])
def test_parallel_calls_whose_arguments_lost_their_names_keep_their_own_results(dialect, passed):
    keys = {
        "langfuse": LANGFUSE_KEYS,
        "openinference": ("openinference.span.kind", "input.value", "output.value"),
        "openllmetry": ("traceloop.span.kind", "traceloop.entity.input", "traceloop.entity.output"),
    }[dialect]
    asked = [{"name": "get_status", "arguments": {"days": 3, "service": service}} for service in ("cart", "search")]
    trace = Trace()
    top = trace.agent()
    trace.span("chat", top, attributes("langfuse", "model", ASKED, {"role": "assistant", "tool_calls": asked}))
    for service in ("search", "cart"):
        own = dict(zip(keys, ("tool", json.dumps(passed(service)), f"{service} is up"), strict=True))
        trace.span("get_status", top, own | {"traceloop.entity.name": "get_status"})

    calls = [(call.arguments["service"], call.result) for call in trace.run().tool_calls]

    assert calls == [("search", "search is up"), ("cart", "cart is up")]


@pytest.mark.parametrize(("start", "tokens", "calls"), [(1.1, 100, 1), (1.1, 101, 2), (3, 100, 2)])
def test_langfuse_and_another_instrumentation_of_one_client_count_a_call_once(start, tokens, calls):
    """They are siblings, and Langfuse records no response id."""
    own, other = Trace(scope="langfuse-sdk"), Trace(scope="openinference.instrumentation.openai")
    other.id = own.id
    top = own.span("support", None, attributes("langfuse", "function"), start=0, end=10)
    usage = {"langfuse.observation.usage_details": '{"input": 100, "output": 10}'}
    own.span("OpenAI-generation", top, attributes("langfuse", "model") | usage, start=1, end=2)
    other.chat(top, {"gen_ai.usage.input_tokens": tokens, "gen_ai.response.id": "1"}, start=start, end=start + 0.8)

    [run] = runs_in(own.id, own.records() + other.records(), ())

    assert len(run.model_calls) == calls


def test_mlflows_empty_type_on_other_libraries_spans_leaves_them_in_their_dialect():
    """It writes one on every span of a tracer provider that it shares."""
    trace, stamp = Trace(), {"mlflow.spanType": "null"}
    request = trace.span("POST /chat", None, stamp)
    trace.chat(request, stamp, asked="Hello.", answer="Hi.")

    assert (trace.run().convention, trace.run().agent) == ("genai", None)
