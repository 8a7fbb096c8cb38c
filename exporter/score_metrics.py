"""Scores as Prometheus series, with a bound on the labels that telemetry can create."""

import threading
from collections.abc import Iterable, Mapping, Sequence

from prometheus_client import CollectorRegistry, Counter

from tracescore.core.score import Label, Score

MAX_AGENTS = 200
MAX_AGENT_LABEL = 100


class ScoreMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        labels = ["agent", "name", "version"]
        self._scores = Counter("tracescore_scores", "Scores recorded.", [*labels, "label"], registry=registry)
        self._values = Counter(
            "tracescore_score_value", "The sum of the values of passing and failing scores.", labels, registry=registry
        )
        self._lock = threading.Lock()
        self._agents: dict[str, str] = {"": "unknown", "unknown": "unknown"}
        """Labels by case-folded name, since manifests match without regard to case."""
        self._unlisted = 0

    def expect(self, measurements: Mapping[str, Iterable[tuple[str, str]]]) -> None:
        """Start each named agent's series at zero, so that its first failure shows as an increase."""
        with self._lock:
            for agent, names_and_versions in measurements.items():
                self._agents[agent.casefold()] = agent
                for name, version in names_and_versions:
                    self._add(agent, name, version, [])

    def count(self, scores: Sequence[Score]) -> None:
        groups: dict[tuple[str, str, str], list[Score]] = {}
        for score in scores:
            groups.setdefault((score.subject.agent, score.name, score.version), []).append(score)
        with self._lock:
            for (agent, name, version), group in groups.items():
                self._add(self._label_for(agent), name, version, group)

    def _add(self, agent: str, name: str, version: str, scores: list[Score]) -> None:
        labels = [score.label for score in scores]
        for label in Label:
            self._scores.labels(agent, name, version, label).inc(labels.count(label))
        self._values.labels(agent, name, version).inc(sum(score.value for score in scores))

    def _label_for(self, agent: str) -> str:
        key = agent.casefold()
        if key not in self._agents:
            if self._unlisted >= MAX_AGENTS:
                return "other"
            self._unlisted += 1
            self._agents[key] = agent[:MAX_AGENT_LABEL]
        return self._agents[key]
