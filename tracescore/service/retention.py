"""Deleting what has outlived its stated time."""

import structlog

from tracescore.common.clock import Clock
from tracescore.common.errors import StorageError
from tracescore.exporter.delivery_metrics import DeliveryMetrics
from tracescore.service.settings import Settings
from tracescore.store.ledger import Ledger
from tracescore.store.ledger.table import PRUNE_STEP

PAUSE_SECONDS = 5.0
RECOVERY_SECONDS = 300.0
"""After a start, how long the memory of closed runs is spared: the buffer may still hold their spans."""

log = structlog.get_logger()


class Retention:
    """Prunes the ledger a little at a time, on the replica that leads."""

    def __init__(self, ledger: Ledger, settings: Settings, metrics: DeliveryMetrics, clock: Clock) -> None:
        self._ledger, self._settings, self._metrics, self._clock = ledger, settings, metrics, clock
        self._started_at, self._started = clock.time(), clock.monotonic()

    def prune(self) -> bool:
        """Returns whether there may be more to delete."""
        uptime = self._clock.monotonic() - self._started
        # A date that jumps ahead must not wipe the ledger.
        now = min(self._clock.time(), self._started_at + uptime)
        ledger, settings = self._ledger, self._settings
        if not ledger.fleet.leads:
            return False
        try:
            # What may be read from Kafka again must still be known as closed.
            replay = max((each.replay_seconds for each in ledger.fleet.reports(departed=True).values()), default=0)
            scores = ledger.scores.prune(now - settings.retention)
            deleted = [
                scores,
                # A run stays while it has scores, so looking for old runs is a waste until the old scores are gone.
                ledger.runs.prune(now - settings.retention) if scores < PRUNE_STEP else 0,
                ledger.kept_runs.prune(now - settings.keep_runs_for, settings.keep_runs_limit),
                ledger.closed_traces.prune(now - replay) if uptime > RECOVERY_SECONDS else 0,
            ]
            expired = ledger.outbox.expire(now - settings.retention) if uptime > RECOVERY_SECONDS else {}
        except StorageError:
            return False
        for destination, count in expired.items():
            log.warning("undelivered scores passed the retention time", destination=destination, scores=count)
            self._metrics.expired(destination, count)
        return max(deleted) >= PRUNE_STEP
