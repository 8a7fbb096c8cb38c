"""Scoring the measurements that cannot be scored at once."""

from typing import NamedTuple

from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.isolation import Workers
from tracescore.scorers.measurement import Measurement


class Queue(NamedTuple):
    """Work that shares a limit. One queue never holds up another."""

    name: str
    concurrency: int
    max_jobs: int
    full_reason: str


def queue_of(measurement: Measurement) -> Queue:
    return Queue(f"scorer:{measurement.header.scorer}:{measurement.name}", 1, 10_000, "scorer_backlog")


class Lanes:
    """Thread-safe."""

    def __init__(self) -> None:
        self._workers = Workers()

    def score(self, measurement: Measurement, run: Run) -> Verdict:
        """Blocks until there is a verdict, which is `error` if anything went wrong."""
        if measurement.scorer is None:
            return Verdict.errored("the scorer could no longer be loaded when its turn came", reason="scorer_missing")
        return self._workers.score(measurement, run)

    def close(self) -> None:
        self._workers.close()
