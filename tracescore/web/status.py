"""What the service, or the whole fleet, has taken in and not yet seen through."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tracescore.common.clock import Clock
from tracescore.store.ledger import Ledger
from tracescore.store.ledger.fleet import ReplicaStatus
from tracescore.store.ledger.outbox import Backlog
from tracescore.web.documents import Document

MAX_REFUSALS = 5


@dataclass(frozen=True, kw_only=True)
class Status:
    ledger: Ledger
    replica: str
    own_report: Callable[[], ReplicaStatus]
    destinations: Sequence[str]
    clock: Clock

    def report(self) -> Document:
        replicas = self._replicas()
        return {
            "open_traces": sum(each.open_traces for each in replicas),
            "waiting_traces": sum(each.waiting_traces for each in replicas),
            "buffer_bytes": sum(each.buffer_bytes for each in replicas),
            "buffer_limit_bytes": sum(each.buffer_limit_bytes for each in replicas),
            "scoring_lag_s": max(each.scoring_lag for each in replicas),
            "runs_without_manifest": sum(each.runs_without_manifest for each in replicas),
            "traces_without_dialect": _traces_without_dialect(replicas),
            "replicas": [
                {
                    "host": each.host,
                    "open_traces": each.open_traces,
                    "partitions": each.partitions,
                    "kafka_lag_s": each.kafka_lag,
                }
                for each in replicas
            ],
            "queues": [
                {"name": name, "queued": queue.jobs, "oldest_s": self._age(queue.oldest)}
                for name, queue in sorted(self.ledger.jobs.queues().items())
            ],
            "destinations": self._destinations(replicas),
        }

    def misjudged_anchors(self) -> dict[str, int]:
        """By agent key. Only the leader checks anchors."""
        return {agent: count for each in self._replicas() for agent, count in each.misjudged_anchors}

    def _replicas(self) -> list[ReplicaStatus]:
        return list((self.ledger.fleet.reports() | {self.replica: self.own_report()}).values())

    def _destinations(self, replicas: Sequence[ReplicaStatus]) -> list[Document]:
        failing = {name for each in replicas for name in each.failing_destinations}
        errors = {name: error for each in replicas for name, error in each.destination_errors}
        backlogs = dict.fromkeys(self.destinations, Backlog()) | self.ledger.outbox.backlogs()
        return [
            {
                "name": name,
                "state": self._state(name, name in failing, backlog),
                "pending": backlog.pending,
                "refused": backlog.refused,
                "oldest_s": self._age(backlog.oldest_pending),
                "error": errors.get(name),
                "refusals": [
                    {"error": error, "scores": scores}
                    for error, scores in self.ledger.outbox.refusals(name, MAX_REFUSALS).items()
                ],
            }
            for name, backlog in backlogs.items()
        ]

    def _state(self, destination: str, failing: bool, backlog: Backlog) -> str:
        if destination not in self.destinations:
            return "removed"
        if failing:
            return "failing"
        return "refused" if backlog.refused else "ok"

    def _age(self, since: float | None) -> float | None:
        return None if since is None else max(self.clock.time() - since, 0)


def _traces_without_dialect(replicas: Sequence[ReplicaStatus]) -> list[Document]:
    counts = sum((Counter(dict(each.traces_without_dialect)) for each in replicas), Counter[str]())
    return [{"scope": scope, "traces": traces} for scope, traces in counts.most_common()]
