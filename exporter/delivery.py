"""Moving scores from the outbox to one destination, at least once."""

import threading
from collections.abc import Sequence

import structlog

from tracescore.common.clock import Clock
from tracescore.common.errors import StorageError
from tracescore.common.retry import backoff
from tracescore.core.score import Score
from tracescore.exporter.delivery_metrics import DeliveryMetrics
from tracescore.exporter.destination import Destination, Receipt, Refused, Unavailable
from tracescore.store.ledger.outbox import Outbox, ScoreBatch

POLL_SECONDS = 1.0
"""How soon postponed batches, and those that another process has queued again, are noticed."""
EARLY_PAUSE = (1.0, 60.0)
"""The shortest and longest pause before early scores are tried again."""

log = structlog.get_logger()


def send_dividing(destination: Destination, scores: Sequence[Score]) -> Receipt:
    """Halve a refused batch until the scores at fault stand alone. Raises Unavailable."""
    try:
        return destination.send(scores)
    except Refused as refusal:
        if not refusal.divisible or len(scores) == 1:
            return Receipt(refused=[(score, str(refusal)) for score in scores])
    middle = len(scores) // 2
    first, second = send_dividing(destination, scores[:middle]), send_dividing(destination, scores[middle:])
    return Receipt(first.refused + second.refused, first.early + second.early)


class Delivery:
    """Each destination has its own, on its own thread, so that a dead one delays no other."""

    def __init__(
        self,
        name: str,
        destination: Destination,
        outbox: Outbox,
        metrics: DeliveryMetrics,
        clock: Clock,
        *,
        explanations: bool = True,
    ) -> None:
        self.name = name
        self._destination, self._outbox, self._metrics, self._clock = destination, outbox, metrics, clock
        self._explanations = explanations
        self._log = log.bind(destination=name)
        self._failures, self._last_failure = 0, 0.0
        self._last_complaint: str | None = None
        self._news = threading.Event()
        metrics.add_destination(name)

    @property
    def failing(self) -> bool:
        return self._failures > 0

    def wake(self) -> None:
        self._news.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._news.clear()
            pause = self.step()
            if pause is None:
                self._news.wait(POLL_SECONDS)
            else:
                stop.wait(pause)

    def step(self) -> float | None:
        """Send one batch. Returns the seconds to pause for, or None when there was nothing to send."""
        try:
            batches = self._outbox.due(self.name, self._clock.time())
            if not batches:
                return None
            scores = [score for batch in batches.values() for score in batch.scores]
            try:
                receipt = self._send(scores)
            except Unavailable:
                self._outbox.release(list(batches))
                raise
            left_over = [rest for batch in batches.values() for rest in self._left_over(batch, receipt)]
            self._outbox.replace(self.name, list(batches), left_over)
        except Unavailable as error:
            return self._failed(error)
        except StorageError as error:
            return self._failed(Unavailable("storage", str(error)))
        self._succeeded(len(scores), left_over)
        return 0.0

    def _send(self, scores: list[Score]) -> Receipt:
        redacted = scores if self._explanations else [score._replace(explanation="") for score in scores]
        try:
            return send_dividing(self._destination, redacted)
        except Unavailable:
            raise
        except Exception as error:  # noqa: BLE001 - a fault in one destination must not stop the service
            raise Unavailable("unreachable", f"unexpected {type(error).__name__}") from None

    def _left_over(self, batch: ScoreBatch, receipt: Receipt) -> list[ScoreBatch]:
        if not receipt.refused and not receipt.early:
            return []
        now = self._clock.time()
        since = now if batch.waiting_since is None else min(batch.waiting_since, now)
        # The trace could not arrive either while the destination was down.
        since = max(since, min(self._last_failure, now))
        gave_up = now - since >= self._destination.wait_for_trace
        early_fate = "the destination never received the trace" if gave_up else None
        refusals = {score.key: early_fate for score in receipt.early} | {s.key: why for s, why in receipt.refused}
        groups: dict[str | None, list[Score]] = {}
        for score in batch.scores:
            if score.key in refusals:
                groups.setdefault(refusals[score.key], []).append(score)
        due_at = now + min(max((now - since) / 2, EARLY_PAUSE[0]), EARLY_PAUSE[1])
        return [ScoreBatch(scores, batch.created_at, due_at, since, refusal) for refusal, scores in groups.items()]

    def _failed(self, error: Unavailable) -> float:
        self._failures, self._last_failure = self._failures + 1, self._clock.time()
        self._metrics.failed(self.name, error.trouble)
        self._complain("cannot deliver scores; they are kept and will be sent again", str(error))
        return max(backoff(self._failures), error.retry_after or 0)

    def _succeeded(self, sent: int, left_over: list[ScoreBatch]) -> None:
        refused = [batch for batch in left_over if batch.refusal]
        delivered = sent - sum(len(batch.scores) for batch in left_over)
        self._metrics.sent(self.name, delivered, sum(len(batch.scores) for batch in refused))
        if self._failures:
            self._log.info("delivering again", failed_attempts=self._failures)
        self._failures = 0
        if refused:
            self._complain("scores were refused and set aside; see `tracescore deliveries`", str(refused[0].refusal))
        elif delivered:
            self._last_complaint = None

    def _complain(self, event: str, error: str) -> None:
        """One line for each new kind of trouble. Its repeats are counted instead."""
        if error != self._last_complaint:
            self._log.warning(event, error=error)
        self._last_complaint = error
