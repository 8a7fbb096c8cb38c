"""Extreme values and slow rules, from a file through `tracescore score`."""

import json

import pytest
import yaml

from support.commands import json_lines, tracescore
from support.systems import REPOSITORY
from support.telemetry import Trace, genai_trace, write_traces

EVERY_SCORER = yaml.safe_load((REPOSITORY / "fuzz" / "every_scorer.yaml").read_text())["measurements"]
BACKTRACKS, ALMOST = "^(a+)+$", "a" * 5000 + "b"
EXTREMES = [float("nan"), float("inf"), -float("inf"), 1e308, 2**63 - 1, -(2**63), "1e999", "9" * 100_000]

# For each dialect: the name and attributes of an agent, a model and a tool span. `...` is the value.
GENAI_USAGE = dict.fromkeys(["gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.usage.cost"], ...)
OPERATION, KIND = "gen_ai.operation.name", "openinference.span.kind"
FULLSEND = dict.fromkeys([f"fullsend.{key}" for key in ("cost_usd", "tool_calls", "num_turns", "iterations")], ...)
ARGUMENTS = '{"service": NaN, "a": {"b": 1e999}, "action": ' + "9" * 400 + "}"
DIALECTS = {
    "genai": [
        ("agent", {OPERATION: "invoke_agent"}),
        ("chat", {OPERATION: "chat", "gen_ai.output.messages": ...} | GENAI_USAGE),
        ("tool", {"gen_ai.tool.name": "t", "gen_ai.tool.call.arguments": ARGUMENTS, "gen_ai.tool.call.result": ...}),
    ],
    "openinference": [
        ("agent", {KIND: "AGENT", "input.value": ...}),
        ("llm", {KIND: "LLM", "llm.token_count.prompt": ..., "llm.token_count.completion": ..., "llm.cost.total": ...}),
        ("tool", {KIND: "TOOL", "tool.name": "t", "input.value": ARGUMENTS, "output.value": ...}),
    ],
    "openllmetry": [
        ("agent", {"traceloop.span.kind": "agent", "traceloop.entity.input": ...}),
        ("chat", {"llm.request.type": "chat", "llm.usage.prompt_tokens": ..., "gen_ai.completion.0.content": ...}),
        ("tool", {"traceloop.span.kind": "tool", "traceloop.entity.input": ARGUMENTS, "traceloop.entity.output": ...}),
    ],
    "vercel": [
        ("agent", {"ai.operationId": "ai.generateText", "ai.prompt": ...}),
        ("model", {"ai.operationId": "ai.generateText.doGenerate", "ai.usage.inputTokens": ...}),
        ("tool", {"ai.operationId": "ai.toolCall", "ai.toolCall.args": ARGUMENTS, "ai.toolCall.result": ...}),
    ],
    "adk": [
        ("invocation", {"gcp.vertex.agent.llm_request": ...}),
        ("call_llm", {"gcp.vertex.agent.llm_request": ...} | GENAI_USAGE),
        ("execute_tool t", {"gcp.vertex.agent.llm_request": ..., "gcp.vertex.agent.tool_call_args": ARGUMENTS}),
    ],
    "fullsend": [
        ("run", {"fullsend.agent": "triage", "exit_code": ...} | FULLSEND | GENAI_USAGE),
        ("agent", FULLSEND | GENAI_USAGE),
        ("tool", {OPERATION: "execute_tool", "gen_ai.tool.call.arguments": ARGUMENTS}),
    ],
}


@pytest.fixture
def score(tmp_path):
    def rows(traces, *measurements):
        entries = [{"id": "em-1", "version": 1} | entry for entry in measurements]
        (tmp_path / "manifest.yaml").write_text(yaml.safe_dump({"agent": "*", "measurements": entries}))
        runs = write_traces(tmp_path / "runs.jsonl", traces)
        result = tracescore("score", runs, "--manifests", tmp_path / "manifest.yaml", "--json")
        assert result.exit_code == 0, result.stderr
        json.dumps(found := json_lines(result.stdout), allow_nan=False)
        return found

    return rows


def trace_in(dialect, value):
    trace, root = Trace(dialect), None
    for name, attributes in [*DIALECTS[dialect], *DIALECTS[dialect][1:]]:
        span = trace.span(name, root, {key: value if given is ... else given for key, given in attributes.items()})
        root = root or span
    assert trace.run().convention == dialect
    return trace


def calling(arguments, schema=None):
    trace = Trace()
    root = trace.agent()
    trace.chat(root, {"gen_ai.tool.definitions": json.dumps([{"name": "search", "parameters": schema}])})
    trace.tool("search", root, arguments=arguments)
    return trace


def test_nan_infinite_and_huge_values_in_every_dialect_give_no_error(score):
    traces = [trace_in(dialect, value) for dialect in DIALECTS for value in EXTREMES]
    rows = score(traces, *EVERY_SCORER)

    assert len({row["trace_id"] for row in rows}) == len(traces)
    assert [row for row in rows if row["label"] == "error"] == []


@pytest.mark.parametrize("tokens", [float("nan"), float("inf"), -5, 1e308])
def test_a_count_that_cannot_be_true_passes_no_budget(score, tokens):
    check = {"name": "budget", "assert": "value_lte", "attribute": "gen_ai.usage.input_tokens", "max": 100}
    [row] = score([trace_in("genai", tokens)], {"scorer": "declarative", "checks": [check]})

    assert (row["label"], row["reason"]) == ("skip", "missing_data")


@pytest.mark.parametrize(("start", "end"), [(0, 0), (0, 2**64 - 1), (2**64 - 1, 0), (2**64 - 1, 2**64 - 1)])
@pytest.mark.parametrize("fill", [b"\xff", b"\x00"])
def test_ids_and_times_at_their_extremes(score, fill, start, end):
    trace = genai_trace()
    trace_id, root_id = b"\x01".rjust(16, fill), b"\xff".rjust(8, fill)
    for span in trace.spans:
        span.trace_id, span.start_time_unix_nano, span.end_time_unix_nano = trace_id, start, end
        setattr(span, "parent_span_id" if span.parent_span_id else "span_id", root_id)
    check = {"name": "duration", "expr": "run.duration_s >= 0.0 && run.tool_calls.size() == 1"}
    [row] = score([trace], {"scorer": "declarative", "checks": [check]})

    assert (row["trace_id"], row["span_id"], row["label"]) == (trace_id.hex(), root_id.hex(), "pass")


@pytest.mark.parametrize(
    "measurement",
    [
        {"scorer": "tool_policy", "rules": [{"tool": "search", "arguments": {"text": {"matches": BACKTRACKS}}}]},
        {"scorer": "tool_arguments", "schemas": {"search": {"properties": {"text": {"pattern": BACKTRACKS}}}}},
        {
            "scorer": "declarative",
            "checks": [{"name": "text", "expr": f"run.tool_calls[0].arguments.text.matches('{BACKTRACKS}')"}],
        },
    ],
    ids=lambda measurement: measurement["scorer"],
)
def test_a_pattern_that_would_backtrack_gives_its_verdict(score, measurement):
    rows = score([calling({"text": ALMOST}), calling({"text": "aaa"})], measurement)

    assert [row["label"] for row in rows] == ["fail", "pass"]


def test_a_slow_schema_from_telemetry_costs_only_its_own_score(score):
    text = {"pattern": BACKTRACKS}
    # Below a `$schema` of its own, the library matches with Python's patterns, which backtrack.
    slow = text | {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    traces = [calling({"text": ALMOST}, {"properties": {"text": schema}}) for schema in (slow, text)]
    rows = score(traces, {"scorer": "tool_arguments", "time_limit": "1s"})

    assert [row["reason"] for row in rows] == ["scorer_timeout", "invalid_arguments"]


def test_a_slow_expression_is_stopped(score):
    items = "run.tool_calls[0].arguments.items"
    check = {"name": "cubic", "expr": f"{items}.all(a, {items}.all(b, {items}.all(c, a + b + c >= 0)))"}
    traces = [calling({"items": list(range(size))}) for size in (2000, 3)]
    rows = score(traces, {"scorer": "declarative", "checks": [check]})

    assert [(row["label"], row.get("reason")) for row in rows] == [("skip", "too_many_steps"), ("pass", None)]
