"""Scoring the measurements that cannot be scored inline: in a worker process, or by a judge."""

import threading
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from prometheus_client import CollectorRegistry

from tracescore.common.clock import Clock
from tracescore.core.run import Run
from tracescore.core.score import Label, Verdict
from tracescore.scorers.engine.evaluation import evaluate
from tracescore.scorers.engine.slots import WORKERS_PER_MEASUREMENT
from tracescore.scorers.engine.workers import SCORER_MISSING, Workers
from tracescore.scorers.judge.metrics import JudgeMetrics
from tracescore.scorers.manifests.measurement import Measurement

if TYPE_CHECKING:  # The ledger imports SQLAlchemy, which scoring a file does not need.
    from tracescore.scorers.judge.caller import Callers
    from tracescore.store.ledger.judge_usage import JudgeUsage

MAX_ISOLATED_JOBS = 10_000
RETRYING_JOBS = 16
"""Jobs that may be started beyond a judge's concurrency, so that those which pause between retries leave it busy."""


class Queue(NamedTuple):
    """Work that shares a limit. One queue never holds up another."""

    name: str
    concurrency: int
    max_jobs: int


def queue_of(measurement: Measurement) -> Queue:
    if measurement.judge:
        endpoint = measurement.judge.endpoint
        return Queue(f"judge:{endpoint.name}", endpoint.concurrency + RETRYING_JOBS, endpoint.queue_limit)
    return Queue(f"scorer:{measurement.name}", WORKERS_PER_MEASUREMENT, MAX_ISOLATED_JOBS)


class ScorerPool:
    """The worker processes and judge clients that score deferred measurements. Thread-safe.

    The service gives a `registry` for metrics, and `usage` to keep judges' budgets across restarts.
    """

    def __init__(
        self, clock: Clock, registry: CollectorRegistry | None = None, usage: "JudgeUsage | None" = None
    ) -> None:
        self._clock, self._usage, self._metrics = clock, usage, JudgeMetrics(registry)
        self._workers = Workers()
        self._callers: Callers | None = None
        self._lock = threading.Lock()

    def score(self, measurement: Measurement, run: Run) -> Verdict:
        """Blocks until there is a verdict, which is `error` if anything went wrong."""
        if measurement.scorer is None:
            return SCORER_MISSING
        return self._counted(measurement, evaluate(measurement.scorer, run, partial(self._call, measurement)))

    def queue_full(self, measurement: Measurement, waiting: int) -> Verdict:
        """The verdict for a run that finds its queue full."""
        why = f"the queue {queue_of(measurement).name} is full, with {waiting:,} scores waiting"
        reason = "judge_backlog" if measurement.judge else "scorer_backlog"
        return self._counted(measurement, Verdict.errored(why, reason=reason))

    def close(self) -> None:
        self._workers.close()

    def _call(self, measurement: Measurement, run: Run) -> Verdict:
        if judge := measurement.judge:
            return judge.score(run, self._judges().ask(judge.endpoint))
        return self._workers.score(measurement, run)

    def _counted(self, measurement: Measurement, verdict: Verdict) -> Verdict:
        if measurement.judge and verdict.label is Label.ERROR:
            self._metrics.score_errored(measurement.judge.endpoint.name, str(verdict.reason))
        return verdict

    def _judges(self) -> "Callers":
        # The client takes a second and tens of megabytes to import, which a service without judges should not pay.
        from tracescore.scorers.judge.caller import Callers

        with self._lock:
            self._callers = self._callers or Callers(self._clock, self._metrics, self._usage)
            return self._callers
