"""Scoring runs without the service: nothing is stored, and slow measurements run side by side."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from tracescore.common.background import in_background
from tracescore.core.run import Run
from tracescore.core.score import Score, Subject
from tracescore.scorers.engine.evaluation import to_score
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.engine.scoring import score_inline
from tracescore.scorers.manifests.manifest import Manifest
from tracescore.scorers.manifests.measurement import Measurement

RUNS_AHEAD = 64


class _Started(NamedTuple):
    run: Run
    manifest: Manifest
    scores: list[Score]
    pending: list[Future[Score]]

    def result(self) -> tuple[Run, list[Score]]:
        order = [measurement.version for measurement in self.manifest.measurements]
        scores = self.scores + [future.result() for future in self.pending]
        return self.run, sorted(scores, key=lambda score: order.index(score.version))


def score_runs(
    work: Iterable[tuple[Run, Manifest]], pool: ScorerPool, *, sampling: bool = True
) -> Iterator[tuple[Run, list[Score]]]:
    """Each run with its scores, in the order given and the manifest's order. The same run may be given many times.

    A run is scored as it is given. `link_runs` gives it its earlier turns and delegates.
    """
    started: deque[_Started] = deque()
    for run, manifest in work:
        scoring = score_inline(run, manifest, sampling=sampling)
        pending = [_start(pool, scoring.subject, measurement, scoring.run) for measurement in scoring.deferred]
        started.append(_Started(run, manifest, scoring.scores, pending))
        while started and (len(started) > RUNS_AHEAD or all(future.done() for future in started[0].pending)):
            yield started.popleft().result()
    while started:
        yield started.popleft().result()


def _start(pool: ScorerPool, subject: Subject, measurement: Measurement, run: Run) -> Future[Score]:
    return in_background(lambda: to_score(subject, measurement, pool.score(measurement, run)))
