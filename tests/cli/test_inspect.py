import json

import pytest

from support.commands import json_lines, tracescore
from support.telemetry import Trace, genai_trace, log_request, new_id, otlp_json, write_traces


@pytest.fixture
def inspect(tmp_path):
    def run(trace, *options, manifest=None):
        if manifest:
            (tmp_path / "manifest.yaml").write_text(f"{manifest}\nmeasurements: []\n")
            options += ("--manifests", tmp_path / "manifest.yaml")
        result = tracescore("inspect", write_traces(tmp_path / "runs.jsonl", [trace]), *options)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


def test_a_run_is_shown_as_a_tree_under_its_facts(inspect):
    trace = genai_trace()

    assert inspect(trace).splitlines() == [
        f"Run {trace.root.span_id.hex()} in trace {trace.id.hex()}",
        "  agent      ops-agent",
        "  convention genai",
        '  manifest   built-in (agent: "*")',
        "  outcome    ok after 1000.00 s",
        "  input      Is checkout healthy?",
        "  output     Checkout is healthy.",
        "  tokens     200 in, 20 out",
        "  cost       not captured",
        "  calls      2 to models, 1 to tools",
        "",
        "  invoke_agent ops-agent  [agent]",
        "  ├─ chat small-model  [model]  small-model, 100 in, 10 out",
        '  ├─ execute_tool get_status  [tool]  get_status({"service": "checkout"}) → "healthy"',
        "  └─ chat small-model  [model]  small-model, 100 in, 10 out",
        "",
        "  whole      spans, outcome, input, output, model_calls, input_tokens, output_tokens, tool_calls,"
        " tool_arguments, tool_results, history, earlier_tool_calls",
        "  not whole  cost_usd: no cost was captured",
        "             To fix: use estimated_cost_usd, which prices the tokens, "
        "or record gen_ai.usage.cost on each model span",
        "  not whole  estimated_cost_usd: no price is known for the model of 2 of 2 model calls",
        "             To fix: add the model to the manifest's `prices`",
        "  not whole  messages: some of the model's replies could not be read",
        "             To fix: check the framework's instrumentation, which records other content but not this",
        "",
    ]


def test_json_has_the_documented_fields(inspect):
    trace = genai_trace()
    [run] = json_lines(inspect(trace, "--json"))

    assert list(run) == [
        *("trace_id", "span_id", "agent", "convention", "outcome", "paused", "input", "output"),
        *(
            "input_tokens",
            "output_tokens",
            "cost_usd",
            "estimated_cost_usd",
            "duration_s",
            *("conversation_id", "resumes", "model_calls", "tool_calls"),
            *("earlier_tool_calls", "messages", "history", "resource"),
            "gaps",
        ),
    ]
    assert run["tool_calls"] == [
        {
            "name": "get_status",
            "call_id": None,
            "arguments": {"service": "checkout"},
            "result": "healthy",
            "error": None,
            "ran": True,
            "data": None,
            "index": 0,
            "span_id": trace.spans[2].span_id.hex(),
        }
    ]


def test_json_stays_valid_for_values_that_json_cannot_hold(inspect):
    trace = Trace()
    trace.tool("get", trace.agent(), {"gen_ai.tool.call.arguments": r'{"a": NaN, "b": "\ud800"}'}, result=b"\xff")
    [call] = json.loads(inspect(trace, "--json"), parse_constant=pytest.fail)["tool_calls"]

    assert (call["arguments"], call["result"]) == ({"a": "nan", "b": "\ud800"}, "/w==")
    assert r"\ud800" in inspect(trace)


def test_a_trace_with_no_run_is_explained_and_gives_no_json(inspect):
    trace = Trace()
    trace.span("GET /health")

    assert 'is a model call, a tool call or an agent invocation: "GET /health"' in inspect(trace)
    assert inspect(trace, "--json") == ""


def test_log_records_without_their_spans_are_explained(tmp_path):
    trace = genai_trace()
    record = trace.log(trace.root, "gen_ai.user.message", {"content": "Why?"})
    (tmp_path / "logs.jsonl").write_text(json.dumps(otlp_json(log_request([record]))))

    assert "only log records (1)" in tracescore("inspect", tmp_path / "logs.jsonl").stdout


def test_a_rootless_run_names_the_parent_that_it_lacks(inspect):
    trace, parent = Trace(), new_id()
    trace.chat(parent)

    assert f"No root span arrived above these spans (missing: {parent.hex()})" in inspect(trace)
    assert json_lines(inspect(trace, "--json"))[0]["span_id"] == ""


def test_a_run_that_would_wait_is_given_a_root_selector_that_works(inspect):
    trace = Trace()
    trace.chat(trace.agent(parent=new_id()))
    advice = 'root: {name: "invoke_agent ops-agent"}'

    assert advice in inspect(trace)
    assert "would wait" not in inspect(trace, manifest=f"agent: ops-agent\n{advice}")


def test_a_hole_is_reported(inspect):
    trace = genai_trace()
    assert "spans are missing" not in inspect(trace)

    trace.tool("get", new_id())
    assert "spans are missing" in inspect(trace)


def test_it_says_which_manifest_a_run_takes_or_that_it_has_none(inspect):
    assert 'manifest.yaml (agent: "OPS-agent")' in inspect(genai_trace(), manifest="agent: OPS-agent")
    assert 'not scored; add one with agent: "ops-agent"' in inspect(genai_trace(), manifest="agent: billing")


def test_what_was_not_captured_is_listed(inspect):
    trace = Trace()
    trace.chat(trace.agent(), {"gen_ai.response.finish_reasons": ["tool_calls"]})
    report = inspect(trace)

    assert "tool_calls: a model stopped to call a tool, and the call was not captured" in report
    assert "switch on content capture" in report


def test_it_never_advises_switching_on_content_that_is_there(inspect):
    trace = genai_trace(answer=None)
    assert "switch on content" not in inspect(trace)

    trace.spans[-1].dropped_attributes_count = 9
    assert "OTEL_ATTRIBUTE_COUNT_LIMIT" in inspect(trace)
    assert "switch on content" not in inspect(trace)


def test_telemetry_cannot_drive_the_terminal(inspect):
    report = inspect(genai_trace("a\x1b]0;b\nc", tools=["d\x07"], agent="e\r"))

    assert r"a\x1b]0;b\nc" in report
    assert not {"\x1b", "\x07", "\r"} & set(report)


def test_a_large_tree_is_cut_short(inspect):
    trace = Trace()
    span = trace.agent()
    for _ in range(1199):
        span = trace.span("step", span)
    lines = inspect(trace).splitlines()

    assert "  … and 1,000 more spans; --json lists every call" in lines
    assert max(len(line) for line in lines if "step" in line) < 80
