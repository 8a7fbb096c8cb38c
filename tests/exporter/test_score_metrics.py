from prometheus_client import CollectorRegistry

from support.scores import a_score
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
