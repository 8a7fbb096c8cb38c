"""Committing scores to the ledger, and telling those who wait for them."""

from collections.abc import Callable, Sequence

from tracescore.core.run import Cause, Run
from tracescore.core.run.packing import pack_run
from tracescore.core.score import Label, Score
from tracescore.scorers.manifests.measurement import trace_fraction
from tracescore.service.settings import Settings
from tracescore.service.threads import Threads
from tracescore.store.ledger import Committed, Entry, Ledger
from tracescore.store.ledger.kept_runs import KeptRun

Listener = Callable[[Sequence[Score]], None]

_WORTH_A_LOOK = (Label.FAIL, Label.ERROR)


class Recorder:
    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        threads: Threads,
        destinations: Sequence[str],
        listeners: Sequence[Listener],
    ) -> None:
        self._ledger, self._settings, self._threads = ledger, settings, threads
        self._destinations, self._listeners = destinations, listeners

    def add(self, entry: Entry, run: Run, scores: Sequence[Score]) -> None:
        """Put a run's scores in the entry, and the run itself if it is to be kept."""
        entry.scores += scores
        if scores and self._keeps(run, scores):
            entry.kept.append(KeptRun(scores[0].subject, pack_run(run)))

    def commit(self, entry: Entry) -> Committed:
        committed = self._threads.retry_on_storage_error(lambda: self._ledger.commit(entry, self._destinations))
        for listener in self._listeners if committed.scores else ():
            listener(committed.scores)
        return committed

    def _keeps(self, run: Run, scores: Sequence[Score]) -> bool:
        if not self._settings.keep_runs_for or run.root is None or run.cause is Cause.TOO_LARGE:
            return False
        sampled = trace_fraction(run.trace_id) < self._settings.keep_runs_sample
        return sampled or any(score.label in _WORTH_A_LOOK for score in scores)
