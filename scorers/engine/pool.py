"""Scoring the measurements that cannot be scored at once: in a worker process, or by a judge."""

import threading
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from prometheus_client import CollectorRegistry

from tracescore.common.clock import Clock
from tracescore.core.run import Run
from tracescore.core.score import Label, Verdict
from tracescore.scorers.engine.isolation import Workers
from tracescore.scorers.engine.scoring import guarded
from tracescore.scorers.judge.metrics import JudgeMetrics
from tracescore.scorers.judge.scorer import Judge
from tracescore.scorers.manifests.measurement import Measurement
from tracescore.store.ledger.judge_usage import JudgeUsage

if TYPE_CHECKING:
    from tracescore.scorers.judge.caller import Callers

MAX_ISOLATED_JOBS = 10_000
RETRYING_JOBS = 16
"""Jobs that may be started beyond a judge's concurrency, so that those which pause between retries leave it busy."""


class Queue(NamedTuple):
    """Work that shares a limit. One queue never holds up another."""

    name: str
    concurrency: int
    max_jobs: int


def queue_of(measurement: Measurement) -> Queue:
    if isinstance(measurement.scorer, Judge):
        endpoint = measurement.scorer.endpoint
        return Queue(f"judge:{endpoint.name}", endpoint.concurrency + RETRYING_JOBS, endpoint.queue_limit)
    return Queue(f"scorer:{measurement.name}", 1, MAX_ISOLATED_JOBS)


class ScorerPool:
    """Thread-safe. The service gives a `registry` for metrics, and `usage` to keep judges' budgets across restarts."""

    def __init__(
        self, clock: Clock, registry: CollectorRegistry | None = None, usage: JudgeUsage | None = None
    ) -> None:
        self._clock, self._usage, self._metrics = clock, usage, JudgeMetrics(registry)
        self._workers = Workers()
        self._callers: Callers | None = None
        self._lock = threading.Lock()

    def score(self, measurement: Measurement, run: Run) -> Verdict:
        """Blocks until there is a verdict, which is `error` if anything went wrong."""
        scorer = measurement.scorer
        if scorer is None:
            return Verdict.errored("the scorer could no longer be loaded when its turn came", reason="scorer_missing")
        if not isinstance(scorer, Judge):
            return self._workers.score(measurement, run)
        ask = self._judges().ask(scorer.endpoint)
        return self._counted(scorer, guarded(measurement, run, partial(scorer.score, ask=ask)))

    def queue_full(self, measurement: Measurement, waiting: int) -> Verdict:
        """The verdict for a run that finds its queue full."""
        why = f"the queue {queue_of(measurement).name} is full, with {waiting:,} scores waiting"
        if isinstance(measurement.scorer, Judge):
            return self._counted(measurement.scorer, Verdict.errored(why, reason="judge_backlog"))
        return Verdict.errored(why, reason="scorer_backlog")

    def close(self) -> None:
        self._workers.close()

    def _counted(self, judge: Judge, verdict: Verdict) -> Verdict:
        if verdict.label is Label.ERROR:
            self._metrics.score_errored(judge.endpoint.name, str(verdict.reason))
        return verdict

    def _judges(self) -> "Callers":
        # The client takes a second and tens of megabytes to import, which a service without judges should not pay.
        from tracescore.scorers.judge.caller import Callers

        with self._lock:
            self._callers = self._callers or Callers(self._clock, self._metrics, self._usage)
            return self._callers
