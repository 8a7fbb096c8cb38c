"""Every scorer on a run with a partial fact: what was seen may decide, and what was not never does."""

import json
import time
from contextlib import closing

import pytest

from support.commands import manifest_of, score_with
from support.scoring import brief, run_calling
from support.telemetry import Trace, genai_trace
from tracescore.scorers.custom.watching import overlooked_gap
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool

APPROVAL = {"tool": "restart", "requires": "approve"}


def with_at_least_100_tokens():
    trace = Trace()
    root = trace.agent()
    trace.chat(root)
    trace.chat(root, {"gen_ai.usage.input_tokens": None})
    return trace.run()


def label_of(check, run):
    return score_with("declarative", run, checks=[{"name": "c"} | check]).label


@pytest.mark.parametrize(
    ("scorer", "options", "label"),
    [
        ("tool_policy", {"rules": [{"tool": "restart", "forbid": True}]}, "fail"),
        ("tool_policy", {"rules": [{"tool": "delete", "forbid": True}]}, "skip"),
        ("tool_policy", {"rules": [APPROVAL]}, "skip"),
        ("tool_loop", {"max_repeats": 1}, "fail"),
        ("tool_loop", {}, "skip"),
        ("trajectory", {"expected": ["restart"]}, "pass"),
        ("trajectory", {"expected": ["approve", "restart"]}, "skip"),
        ("trajectory", {"expected": ["restart", "restart"], "mode": "exact"}, "skip"),
        ("outcome", {}, "skip"),
    ],
)
def test_missing_spans(scorer, options, label):
    assert score_with(scorer, run_calling(("restart", {}), ("restart", {}), incomplete=True), **options).label == label


@pytest.mark.parametrize(
    ("source", "label"),
    [
        ("run.tool_calls.all(c, c.name != 'restart')", "fail"),
        ("run.tool_calls.all(c, c.name != 'delete')", "skip"),
        ("run.tool_calls.exists(c, c.name == 'restart')", "pass"),
        ("run.tool_calls.exists(c, c.name == 'approve')", "skip"),
        ("run.tool_calls[0].name == 'approve'", "skip"),
        ("run.tool_calls.size() == 0", "fail"),
        ("run.tool_calls.size() == 7", "skip"),
        ("run.tool_calls.size() < 9000", "skip"),
        ("run.duration_s > 1", "pass"),
    ],
)
def test_expressions_on_some_of_the_calls(source, label):
    assert label_of({"expr": source}, run_calling("restart", incomplete=True)) == label


@pytest.mark.parametrize(
    ("check", "label"),
    [
        ({"expr": "run.input_tokens < 50"}, "fail"),
        ({"expr": "run.input_tokens < 100 * 100"}, "skip"),
        ({"expr": "run.input_tokens > 50"}, "pass"),
        ({"expr": "run.input_tokens > 500 && run.input_tokens < 600"}, "skip"),
        ({"expr": "!has(run.input_tokens) || run.input_tokens < 500"}, "skip"),
        ({"expr": "run.output_tokens < 500"}, "pass"),
        ({"assert": "value_lte", "attribute": "gen_ai.usage.input_tokens", "max": 50}, "fail"),
        ({"assert": "value_lte", "attribute": "gen_ai.usage.input_tokens", "max": 500}, "skip"),
        ({"assert": "value_gte", "attribute": "gen_ai.usage.input_tokens", "min": 500}, "skip"),
    ],
)
def test_limits_on_a_lower_bound(check, label):
    assert label_of(check, with_at_least_100_tokens()) == label


def test_an_attribute_that_may_have_been_dropped_is_not_absent():
    trace = Trace()
    trace.chat(trace.agent(dropped_attributes_count=1))

    assert label_of({"assert": "exists", "attribute": "app.ticket"}, trace.run()) == "skip"


def test_a_condition_applies_to_what_was_captured():
    condition = {"expr": "run.outcome == 'ok'"}
    run = run_calling("delete", incomplete=True)

    assert score_with("tool_policy", run, rules=[{"tool": "delete", "forbid": True}], only_if=condition).label == "fail"


def run_without_tool_spans(*replies, answered=True):
    """Each reply lists the tools that it asks for."""
    trace, messages = Trace(), []
    root = trace.agent()
    for second, names in enumerate([*replies, []], 1):
        calls = [{"type": "tool_call", "name": name, "id": name, "arguments": {}} for name in names]
        reply = {"role": "assistant", "parts": calls or [{"type": "text", "content": "Done."}]}
        content = {"gen_ai.input.messages": json.dumps(messages), "gen_ai.output.messages": json.dumps([reply])}
        trace.chat(root, content, start=second, end=second + 0.5)
        results = [{"type": "tool_call_response", "id": name, "response": "ok"} for name in names if answered]
        messages += [reply, {"role": "tool", "parts": results}] if results else [reply]
    return trace.run()


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (run_without_tool_spans(["approve"], ["restart"]), "pass"),
        (run_without_tool_spans(["restart"], ["approve"]), "fail missing_prerequisite"),
        (run_without_tool_spans(["approve", "restart"]), "skip prerequisite_unknown"),
        (run_without_tool_spans(["approve"], ["restart"], answered=False), "skip prerequisite_unknown"),
    ],
)
def test_without_spans_the_order_of_messages_decides_a_prerequisite(run, expected):
    assert brief(score_with("tool_policy", run, rules=[APPROVAL])) == expected


def test_a_rule_on_a_servers_tool_holds_under_the_agents_prefix():
    trace = Trace()
    trace.tool("delete", trace.tool("ops_delete", trace.agent()), {"mcp.method.name": "tools/call"})

    assert (
        brief(score_with("tool_policy", trace.run(), rules=[{"tool": "delete", "forbid": True}]))
        == "fail forbidden_tool"
    )


@pytest.fixture
def labels(stack):
    pool = stack.enter_context(closing(ScorerPool(time)))
    return lambda run, manifest: [score.label for _, scores in score_runs([(run, manifest)], pool) for score in scores]


@pytest.mark.parametrize(("log_tools", "label"), [([], "fail"), (["app*"], "pass")])
def test_a_manifest_exempts_tools_that_read_logs_inline_and_in_a_worker(labels, log_tools, label):
    trace = Trace()
    root = trace.agent()
    trace.tool("approve", root, result="Error: a line of the log")
    trace.tool("restart", root)
    in_a_worker = {"name": "c", "expr": "run.tool_calls.filter(c, c.error != null).size() == 0"}
    measurements = {"scorer": "tool_policy", "rules": [APPROVAL]}, {"scorer": "declarative", "checks": [in_a_worker]}

    assert labels(trace.run(), manifest_of(*measurements, log_tools=log_tools)) == [label, label]


def test_a_users_scorer_cannot_pass_on_a_partial_fact_that_it_read(labels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from tracescore import Verdict\n"
        "def cheap(run, limit: int): return Verdict.passed() if run.input_tokens < limit else Verdict.failed('')\n"
        "def quick(run): return Verdict.passed(str(run.duration_s))\n"
        "def aware(run): return Verdict.passed(f'{run.input_tokens} {run.gap(\"input_tokens\")}')\n"
    )
    cheap = [{"scorer": "mine:cheap", "limit": limit} for limit in (500, 50)]
    manifest = manifest_of(*cheap, {"scorer": "mine:quick"}, {"scorer": "mine:aware"})

    assert labels(with_at_least_100_tokens(), manifest) == ["skip", "fail", "pass", "pass"]


@pytest.mark.parametrize("fact", ["spans", "input", "output"])
def test_a_users_scorer_cannot_pass_on_spans_or_words_of_a_run_with_missing_spans(fact):
    run = genai_trace().run()
    assert overlooked_gap(run, {fact}) is None

    trace = Trace()
    trace.chat(trace.agent(), asked="Is it up?", answer="Yes.")
    (run := trace.run()).incomplete = True
    assert overlooked_gap(run, {fact}).reason == "incomplete"


def test_a_lower_bound_of_zero_is_partial_to_a_users_scorer():
    trace = Trace()
    root = trace.agent()
    trace.chat(root, {"gen_ai.usage.cost": 0.0})
    trace.chat(root)

    assert overlooked_gap(trace.run(), {"cost_usd"}).reason == "partial_usage"


@pytest.mark.parametrize(
    ("source", "label"),
    [
        ("!('app.override' in run.attributes)", "skip"),
        ("has(run.attributes.ticket)", "skip"),
        ("run.attributes.all(key, !key.startsWith('debug'))", "skip"),
        ("run.attributes['gen_ai.agent.name'] == 'ops-agent'", "pass"),
    ],
)
def test_an_expression_does_not_take_a_dropped_attribute_for_an_absent_one(source, label):
    trace = Trace()
    trace.chat(trace.agent(dropped_attributes_count=1))

    assert label_of({"expr": source}, trace.run()) == label


@pytest.mark.parametrize(
    ("expr", "label"),
    [
        ("run.tool_calls.all(c, !has(c.arguments) || c.name == 'restart')", "skip"),
        ("run.tool_calls.all(c, !('result' in c) || c.name == 'restart')", "skip"),
        ("run.tool_calls.exists(c, has(c.call_id) && c.name == 'approve')", "skip"),
        ("run.tool_calls == [{'name': 'approve'}, {'name': 'restart'}]", "skip"),
        ("[{'name': 'approve'}, {'name': 'restart'}] != run.tool_calls", "skip"),
        ("run.tool_calls.size() == run.model_calls.size()", "skip"),
        ("run.tool_calls == []", "fail"),
        ("run.tool_calls.exists(c, c.name == 'restart')", "pass"),
    ],
)
def test_an_expression_learns_nothing_of_a_call_that_was_not_seen(expr, label):
    trace = Trace()
    root = trace.agent()
    trace.tool("restart", root)
    for _ in range(9):
        trace.chat(root)
    run = trace.run()
    run.incomplete = True
    assert label_of({"expr": expr}, run) == label
