from dataclasses import replace

from prometheus_client import CollectorRegistry

from support.scores import a_score
from support.sliced_scores import sliced
from support.telemetry import genai_trace
from tracescore.core.run import Cause
from tracescore.core.score import Subject
from tracescore.exporter.deployment_labels import MAX_RELEASES
from tracescore.exporter.run_usage import RunUsage
from tracescore.exporter.score_metrics import MAX_AGENTS, ScoreMetrics


def test_named_agents_start_at_zero_and_others_fold_past_the_limit(clock):
    metrics = ScoreMetrics(registry := CollectorRegistry(), clock)

    def count(agent, label="pass"):
        labels = {"agent": agent, "name": "outcome", "version": "em-003@1", "label": label}
        return registry.get_sample_value("tracescore_scores_total", labels)

    metrics.expect({"Triage": [("outcome", "em-003@1")]})
    assert (count("Triage"), count("Triage", "error")) == (0, 0)
    metrics.count([a_score(agent=f"agent-{number}") for number in range(MAX_AGENTS + 50)])
    metrics.count(
        [a_score(agent="TRIAGE"), a_score("fail", agent="triage"), a_score(agent=""), a_score(agent="agent-0")]
    )
    assert [count(agent) for agent in ("Triage", "other", "unknown", "agent-0")] == [1, 50, 1, 2]
    assert count("Triage", "fail") == 1


def by_release(registry, name="tracescore_release_scores_total", **wanted):
    samples = (each for family in registry.collect() for each in family.samples if each.name == name)
    return {each.labels["release"]: each.value for each in samples if wanted.items() <= each.labels.items()}


def test_releases_are_bounded_in_each_environment_and_idle_ones_give_way(clock):
    metrics = ScoreMetrics(registry := CollectorRegistry(), clock)
    for number in range(MAX_RELEASES + 5):
        metrics.count(sliced(clock.time(), 1, environment="staging", release=f"r{number}"))
    metrics.count(sliced(clock.time(), 2, environment="prod", release="v1"))
    assert by_release(registry, environment="staging", label="pass")["other"] == 5
    assert by_release(registry, environment="prod", label="pass") == {"v1": 2}

    clock.sleep(3601)
    metrics.count(sliced(clock.time(), 1, environment="staging", release="new"))
    staging = by_release(registry, environment="staging", label="pass")
    assert (len(staging), staging["new"], "r0" in staging) == (MAX_RELEASES + 1, 1, False)


def test_a_known_release_starts_at_zero_after_a_restart_and_for_a_new_version(clock):
    metrics = ScoreMetrics(registry := CollectorRegistry(), clock)
    metrics.expect({"Ops": [("outcome", "em-1@1")]})
    metrics.expect_deployments([("ops", clock.time(), {"release": "v1"})])
    metrics.expect({"Ops": [("outcome", "em-1@2")]})

    for version in ("em-1@1", "em-1@2"):
        assert by_release(registry, agent="Ops", environment="unknown", version=version, label="fail") == {"v1": 0}


def test_only_whole_figures_of_a_run_are_counted(clock):
    metrics = ScoreMetrics(registry := CollectorRegistry(), clock)
    whole = genai_trace().run()
    runs = [whole, replace(whole, incomplete=True), replace(whole, cause=Cause.EVICTED)]
    metrics.count_runs((Subject.of(run), RunUsage.of(run, estimate_cost=False)) for run in runs)

    assert by_release(registry, "tracescore_run_duration_seconds_count") == {"unknown": 2}
    assert by_release(registry, "tracescore_run_tokens_count", type="input") == {"unknown": 1}
    assert by_release(registry, "tracescore_run_tokens_sum", type="input") == {"unknown": whole.input_tokens}
    assert by_release(registry, "tracescore_run_cost_usd_count") == {"unknown": 0}
