"""What the service has taken in and not yet seen through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tracescore.core.clock import Clock
from tracescore.core.ledger import Ledger
from tracescore.core.ledger.outbox import Backlog
from tracescore.exporter.delivery import Delivery
from tracescore.receiver.buffer import BufferState
from tracescore.web.documents import Document


@dataclass(frozen=True, kw_only=True)
class Status:
    ledger: Ledger
    buffer_state: Callable[[], BufferState]
    buffer_limit: int
    deliveries: Sequence[Delivery]
    runs_without_manifest: Callable[[], float | None]
    clock: Clock

    def report(self) -> Document:
        buffer = self.buffer_state()
        return {
            "open_traces": buffer.traces,
            "waiting_traces": buffer.waiting,
            "buffer_bytes": buffer.size,
            "buffer_limit_bytes": self.buffer_limit,
            "scoring_lag_s": buffer.lag,
            "runs_without_manifest": int(self.runs_without_manifest() or 0),
            "queues": [
                {"name": name, "queued": queue.jobs, "oldest_s": self._age(queue.oldest)}
                for name, queue in sorted(self.ledger.jobs.queues().items())
            ],
            "destinations": self._destinations(),
        }

    def _destinations(self) -> list[Document]:
        states = {each.name: "failing" if each.failing else "ok" for each in self.deliveries}
        backlogs = dict.fromkeys(states, Backlog()) | self.ledger.outbox.backlogs()
        return [
            {
                "name": name,
                "state": states.get(name, "removed"),
                "pending": backlog.pending,
                "refused": backlog.refused,
                "oldest_s": self._age(backlog.oldest_pending),
            }
            for name, backlog in backlogs.items()
        ]

    def _age(self, since: float | None) -> float | None:
        return None if since is None else max(self.clock.time() - since, 0)
