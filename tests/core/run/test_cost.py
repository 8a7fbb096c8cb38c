import pytest

from support.commands import json_lines, tracescore
from support.telemetry import Trace, write_traces
from tracescore.core.run.packing import pack_run, unpack_run
from tracescore.core.run.prices import Price

# gpt-4o-2024-08-06 costs $2.50 for a million tokens in, $1.25 if they are cached, and $10 out.
MODEL, CALL = "gpt-4o-2024-08-06", (1000 * 2.5 + 100 * 10) / 1e6
NO_TOKENS = {"gen_ai.usage.input_tokens": None, "gen_ai.usage.output_tokens": None}


def trace_with(*calls, root=None):
    trace = Trace()
    agent = trace.agent(attributes=root)
    usual = {"gen_ai.request.model": MODEL, "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    for call in calls:
        trace.chat(agent, usual | call)
    return trace


def estimate(*calls, **options):
    run = trace_with(*calls, **options).run()
    gap = run.gap("estimated_cost_usd")
    return run.estimated_cost_usd and pytest.approx(run.estimated_cost_usd), gap and gap.reason


@pytest.mark.parametrize(
    "call",
    [
        {},
        {"gen_ai.provider.name": None},
        {"gen_ai.provider.name": "openai.chat"},
        {"gen_ai.provider.name": "litellm", "gen_ai.request.model": f"openai/{MODEL}"},
        {"gen_ai.request.model": "our-deployment", "gen_ai.response.model": MODEL},
    ],
)
def test_tokens_are_priced_however_the_model_is_named(call):
    assert estimate(call, call) == (2 * CALL, None)


@pytest.mark.parametrize(
    ("provider", "model"),
    [("openai", "tts-1"), ("gcp.vertex_ai", "gemma-3"), ("ollama", "deepseek-r1"), ("", "ollama_chat/deepseek-r1")],
)
def test_a_model_that_is_local_or_has_no_price_for_tokens_is_unknown(provider, model):
    assert estimate({"gen_ai.provider.name": provider, "gen_ai.request.model": model}) == (None, "unknown_model")


def test_cached_tokens_have_their_own_rate():
    assert estimate({"gen_ai.usage.cache_read.input_tokens": 800}) == (CALL - 800 * 1.25 / 1e6, None)


def test_a_reported_cost_wins_and_the_other_calls_are_priced():
    assert estimate({"gen_ai.usage.cost": 0.5}, {}) == (0.5 + CALL, None)
    assert estimate({}, {}, root={"gen_ai.usage.cost": 0.5}) == (0.5, None)


def test_tokens_that_only_the_agent_counts_are_priced_if_there_is_one_model():
    total = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    assert estimate(NO_TOKENS, NO_TOKENS, root=total) == (CALL, None)
    assert estimate(NO_TOKENS, NO_TOKENS | {"gen_ai.request.model": "o3"}, root=total) == (None, "missing_data")


def test_what_cannot_be_priced_leaves_a_gap():
    unknown = {"gen_ai.request.model": "our-own"}
    assert estimate(unknown) == (None, "unknown_model")
    assert estimate({}, unknown) == (CALL, "unknown_model")
    assert estimate({}, NO_TOKENS) == (CALL, "partial_usage")
    assert estimate(NO_TOKENS) == (None, "missing_data")


def test_a_packed_run_keeps_its_prices():
    run = trace_with({}).run()
    run.prices = {"gpt-*": Price(1, 2)}
    assert unpack_run(pack_run(run)).estimated_cost_usd == pytest.approx(1200 / 1e6)


def test_a_budget_uses_the_manifests_prices_and_a_lower_bound_can_only_fail(tmp_path):
    (tmp_path / "m.yaml").write_text("""
        agent: "*"
        prices: {"our-*": {input: 1000, output: 0, cache_read: 100}}
        measurements:
          - {id: a, version: 1, scorer: declarative, checks: [{name: cheap, expr: "run.estimated_cost_usd < 0.9"}]}
    """)
    ours, unknown = {"gen_ai.request.model": "our-own"}, {"gen_ai.request.model": "theirs"}
    cached = ours | {"gen_ai.usage.cache_read.input_tokens": 500}
    cases = [([ours], "fail"), ([cached], "pass"), ([cached, unknown], "skip"), ([ours, unknown], "fail")]
    traces = [trace_with(*calls) for calls, _ in cases]
    arguments = (write_traces(tmp_path / "runs.jsonl", traces), "--manifests", tmp_path / "m.yaml", "--json")

    labels = {row["trace_id"]: row["label"] for row in json_lines(tracescore("score", *arguments).stdout)}
    costs = {row["trace_id"]: row["estimated_cost_usd"] for row in json_lines(tracescore("inspect", *arguments).stdout)}

    assert [labels[trace.id.hex()] for trace in traces] == [label for _, label in cases]
    assert costs[traces[1].id.hex()] == pytest.approx(0.55)
