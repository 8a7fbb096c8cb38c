"""Which manifest a run takes, and what happens around any scorer."""

import pytest

from support.commands import manifest_of, score_with
from support.telemetry import Trace, fullsend_trace, genai_trace
from tracescore.scorers.engine.scoring import score_inline
from tracescore.scorers.manifests.manifest_set import Manifests


@pytest.mark.parametrize(
    ("agents", "name", "chosen"),
    [
        (["ops", "*"], "OPS", "ops"),
        (["ops", "*"], "other", "*"),
        (["ops"], "other", None),
        (["ops", "*"], None, "*"),
        (["ops"], "unknown", "ops"),
        (["ops", "billing"], None, "*"),
    ],
)
def test_choosing_a_manifest(agents, name, chosen):
    manifest = Manifests(manifest_of(agent=agent) for agent in agents).for_run(genai_trace(agent=name).run())
    assert (manifest and manifest.agent) == chosen


def test_an_unnamed_run_takes_the_manifest_that_selected_its_root():
    manifests, trace = Manifests([manifest_of(), manifest_of(agent="ops", root={"name": "ticket"})]), Trace()
    trace.chat(trace.span("ticket"))
    [run] = trace.runs(*manifests.selectors)
    assert manifests.for_run(run).agent == "ops"


def test_an_unknown_scorer_gives_a_skip():
    score = score_with("from_the_future", genai_trace().run(), some_option=1)
    assert (score.label, score.reason) == ("skip", "unknown_scorer")


def test_sampling_takes_about_its_share_and_repeats():
    manifest, runs = manifest_of({"scorer": "outcome", "sample": 0.25}), [genai_trace().run() for _ in range(400)]
    first, second = ([bool(score_inline(run, manifest).scores) for run in runs] for _ in range(2))
    assert first == second
    assert 60 < sum(first) < 140
    assert all(score_inline(run, manifest, sampling=False).scores for run in runs)


def test_the_digest_follows_the_rules_alone():
    def digest(**keys):
        return manifest_of({"scorer": "tool_loop"} | keys).measurements[0].digest

    assert digest() == digest(max_repeats=3, sample=0.5, name="renamed") != digest(max_repeats=4)


def test_trace_fitness_names_what_is_missing_and_skips_other_dialects():
    run = fullsend_trace(attributes={"exit_code": float("nan"), "fullsend.num_turns": "n/a"}).run()
    score = score_with("trace_fitness", run)
    assert (score.label, score.value) == ("fail", 0.75)
    assert score.explanation.startswith("missing: cost_tools_turns, exit; span_tree=pass")
    assert "cost_tools_turns=fail[num_turns]" in score.explanation
    assert score_with("trace_fitness", genai_trace().run()).reason == "other_dialect"


@pytest.mark.parametrize("scorer", ["trace_fitness", "run_health"])
def test_fullsend_scorers_say_why_they_skip(scorer):
    skipped = {"fullsend.prescript.skipped": "true", "fullsend.prescript.skip_reason": "x\0" * 10**5}
    score = score_with(scorer, fullsend_trace(attributes=skipped).run())
    assert (score.reason, len(score.explanation)) == ("prescript_skipped", 4000)
    assert "x?x?" in score.explanation
    assert score_with(scorer, fullsend_trace(iterations=0).run()).reason == "no_agent_span"


def test_run_health_on_another_dialect_tallies_errors_without_failing():
    trace = genai_trace()
    trace.tool("search", trace.root, error="timeout")
    score = score_with("run_health", trace.run())
    assert (score.label, score.explanation) == (
        "pass",
        "tool_calls=2, tool_errors=0, unanswered=0, other_errors=1, unmatched=0",
    )
