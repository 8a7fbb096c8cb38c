"""Scoring what has waited long enough: runs that waited for other runs, and conversations that have gone idle."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from tracescore.common.clock import Clock
from tracescore.common.errors import StorageError
from tracescore.core.call_tree import CallTree
from tracescore.core.conversation_key import conversation_key
from tracescore.core.run.conversation import conversation_of
from tracescore.core.run.packing import unpack_run
from tracescore.core.score import Subject
from tracescore.core.trace_memory import TraceMemory
from tracescore.scorers.engine.context import with_delegates, with_history
from tracescore.scorers.manifests.manifest_set import Manifests
from tracescore.service.run_scorer import Batch, RunScorer
from tracescore.service.settings import Settings
from tracescore.service.threads import Threads
from tracescore.service.turn_metrics import TurnMetrics
from tracescore.store.ledger import Ledger
from tracescore.store.ledger.conversations import IdleConversation
from tracescore.store.ledger.history import HistoryReader, unpack_turn
from tracescore.store.ledger.waiting_runs import Awaited, DueRun

POLL_SECONDS = 0.5
MAX_BATCH_SECONDS = 0.5
"""A batch is committed after this long, so that long conversations do not hold up the runs that are closing."""

log = structlog.get_logger()


class WaitingWork:
    """The sweeper calls `score_due` between sweeps, so runs cannot start to wait faster than they are finished.

    Work leaves the ledger in the commit that records its scores, and a score is recorded once. So a crash, or a claim
    that passes to another replica, only repeats work.
    """

    def __init__(
        self,
        *,
        ledger: Ledger,
        settings: Settings,
        manifests: Callable[[], Manifests],
        scorer: RunScorer,
        metrics: TurnMetrics,
        threads: Threads,
        clock: Clock,
    ) -> None:
        self._ledger, self._manifests, self._scorer, self._metrics = ledger, manifests, scorer, metrics
        self._retry_on_storage_error, self._clock = threads.retry_on_storage_error, clock
        self._history = HistoryReader(ledger.turns)
        # Turns that were sent while the service was down are given time to come in.
        self._next_poll = clock.monotonic() + settings.history_wait
        self._hurried, self._longest_wait = False, 2 * settings.history_wait

    def score_due(self) -> bool:
        """Returns whether more may be due at once."""
        if self._clock.monotonic() < self._next_poll and not self._hurried:
            return False
        batch = self._retry_on_storage_error(self._gather)
        if not batch.entry.finished_waits and not batch.entry.closed_conversations:
            self._next_poll = self._clock.monotonic() + POLL_SECONDS
            return False
        self._scorer.commit(batch)
        return True

    def finish_now(self) -> bool:
        """Stop waiting, since no more runs will close. Returns whether all those that waited have been scored."""
        self._hurried = True
        return not self._ledger.waiting_runs.count()

    def _gather(self) -> Batch:
        batch, manifests, now = Batch(), self._manifests(), self._clock.time()
        deadline = self._clock.monotonic() + MAX_BATCH_SECONDS
        for due in self._ledger.waiting_runs.claim_due(now + self._longest_wait * self._hurried):
            with _dropping_damaged("run"):
                self._resume(batch, due, manifests)
            batch.entry.finished_waits.append(due.id)
            if self._clock.monotonic() > deadline:
                break
        # Turns that were just resumed must be stored first.
        for idle in () if batch.entry.turns or self._hurried else self._ledger.open_conversations.claim_idle(now):
            with _dropping_damaged("conversation"):
                self._score_conversation(batch, idle, manifests)
            batch.entry.closed_conversations.append(idle)
            if self._clock.monotonic() > deadline:
                break
        return batch

    def _resume(self, batch: Batch, due: DueRun, manifests: Manifests) -> None:
        run = unpack_run(due.run)
        if (manifest := manifests.for_run(run)) is None or run.root is None:
            return
        self._metrics.count_limit("lag", due.gave_up)
        if due.awaited is not Awaited.DELEGATES:
            subject = Subject.of(run)
            turns, partial, lost = self._history.before(subject, conversation_key(subject))
            linked = with_history(run, turns, partial=partial or due.gave_up, lost=lost)
            if due.awaited is Awaited.STORED_TURNS and not linked.past.is_all_stored:
                self._scorer.wait_for_history(batch, subject, due.run, manifest, due.lag)
            else:
                self._scorer.add_with_history(batch, linked, manifest)
            return
        trace_id = bytes.fromhex(run.trace_id)
        memory = self._ledger.closed_traces.recall([trace_id]).get(trace_id)
        below = CallTree(memory or TraceMemory()).below(run.root, run.spans)
        delegates = self._history.delegates(run.trace_id, below.root_ids)
        run = with_delegates(run, delegates, some_missing=below.some_missing or memory is None)
        self._scorer.add_with_delegates(batch, manifest.read(run), manifest, due.lag)

    def _score_conversation(self, batch: Batch, idle: IdleConversation, manifests: Manifests) -> None:
        if (last := unpack_turn(idle.last_turn)) is None:
            return
        alone = conversation_of([last])
        if (manifest := manifests.for_run(alone)) is None:
            return
        subject, key = Subject.of(alone), idle.conversation_key
        since = self._ledger.turns.since(subject, key)
        if any(turn.size is not None and turn[:2] != subject.key for turn in since):
            return  # This turn came late, and the conversation has its score on a later one.
        turns, partial, _ = self._history.before(subject, key)
        partial = partial or any(turn.size is None or turn.late_spans for turn in since)
        conversation = conversation_of([*turns, last], partial=partial)
        self._scorer.add_with_history(batch, conversation, manifest)


@contextmanager
def _dropping_damaged(what: str) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except Exception as error:  # noqa: BLE001 - or it would stop the service at every start
        log.error(f"dropped a waiting {what} that cannot be read", error=type(error).__name__)
