"""The durable span buffer. Any thread may add to it; one thread takes traces out and reports what became of them."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from tracescore.common.errors import StorageError
from tracescore.core.otlp.records import Record
from tracescore.core.run import Cause
from tracescore.core.selector import SpanSelector
from tracescore.receiver.buffer.schedule import OpenTrace, Schedule
from tracescore.receiver.buffer.store import BufferStore, Chunk, size_of
from tracescore.receiver.otlp.batch import Batch, sort_by_trace
from tracescore.receiver.otlp.in_transit import InTransit
from tracescore.receiver.otlp.signals import Decoded
from tracescore.receiver.otlp.sink import Overloaded
from tracescore.receiver.runs.completion import Examination, Rules, Timing

JOURNAL_SECONDS = 60.0
MAX_LAG_SECONDS = 10.0
HEADROOM = 1.25
"""Senders are held off once eviction has fallen this far behind a limit."""
TURN_RECORDS, TURN_BYTES = 8000, 16 * 2**20
"""How much is taken out or moved to chunks at a time."""
RECHECK_SPACING = 0.0005


@dataclass(frozen=True)
class Limits:
    size: int = 2 * 2**30
    traces: int = 500_000
    abandon_after: float = 7200.0
    journal_size: int = 24 * 2**20
    wait_for_room: float = 4.0
    """Less than the 5 s after which a Collector gives up on a request."""


@dataclass(slots=True)
class Snapshot:
    """A trace as it was when it was taken. More may arrive while it is examined."""

    trace: OpenTrace
    timing: Timing
    fresh: list[Record]
    record_count: int
    size: int
    clock_offset: float = 0.0
    """What to add to the times in `timing` to compare them with the service's clock."""


class BufferState(NamedTuple):
    traces: int
    waiting: int
    size: int
    lag: float


class Stopwatch(Protocol):
    def monotonic(self) -> float: ...


class Buffer(Protocol):
    """What the rest of the service uses of a `SpanBuffer`, or of a set of them."""

    @property
    def rules(self) -> Rules: ...

    def state(self) -> BufferState: ...

    def select_roots_by(self, selectors: Sequence[SpanSelector]) -> None: ...

    def take(self) -> tuple[list[Snapshot], bool]: ...

    def load(self, snapshots: Sequence[Snapshot]) -> list[list[Record]]: ...

    def finish(self, outcomes: Sequence[tuple[Snapshot, Examination]]) -> None: ...

    def tidy(self, *, move: bool = True) -> bool: ...


class _JournalEntry(NamedTuple):
    id: int
    size: int
    written: float


class SpanBuffer:
    def __init__(self, store: BufferStore, rules: Rules, limits: Limits, clock: Stopwatch) -> None:
        self._store, self.limits, self._clock = store, limits, clock
        self._schedule = Schedule(rules, limits.abandon_after)
        self._changed = threading.Condition()
        self._size = 0
        self._taken = False
        self.in_transit = InTransit(clock.monotonic, retried=(Overloaded, StorageError))
        self._journal: deque[_JournalEntry] = deque()
        self._journal_size = 0
        self._next_request = 1
        self._with_fresh: OrderedDict[bytes, OpenTrace] = OrderedDict()
        """In the order of `first_request`."""
        self._recover()

    @property
    def rules(self) -> Rules:
        return self._schedule.rules

    def state(self) -> BufferState:
        with self._changed:
            schedule = self._schedule
            return BufferState(
                len(schedule.traces), len(schedule.waiting), self._size, schedule.lag(self._heard_until())
            )

    def any_ending(self) -> bool:
        with self._changed:
            return any(trace.ending for trace in reversed(self._schedule.traces.values()))

    def is_at_rest(self) -> bool:
        """Whether no trace is being examined, or is due to be."""
        with self._changed:
            return not self._taken and not self.state().lag

    def add(self, decoded: Decoded) -> Batch:
        """Returns once the request is on disk. Raises Overloaded or StorageError, having kept none of it."""
        batch = sort_by_trace(decoded, self.rules.selectors)
        if not batch.traces:
            return batch
        with self._changed:
            if not self._changed.wait_for(self._has_room, self.limits.wait_for_room):
                raise Overloaded
            self._store.journal(self._next_request, decoded.signal.name, decoded.encoded)
            self._admit(self._next_request, len(decoded.encoded), batch)
        return batch

    def add_replayable(self, batch: Batch, size: int) -> None:
        """For records that can be read again after a crash, from a caller that sweeps before it adds much more."""
        with self._changed:
            self._admit(self._next_request, size, batch)

    def select_roots_by(self, selectors: Sequence[SpanSelector]) -> None:
        with self._changed:
            if selectors != self.rules.selectors:
                self._schedule.rules = replace(self.rules, selectors=selectors)
                self._recheck([trace for trace in self._schedule.traces.values() if not trace.ending])

    def take(self) -> tuple[list[Snapshot], bool]:
        """Some of the traces that need examining, and whether there are more. Call `finish` before taking again."""
        with self._changed:
            now, snapshots = self._heard_until(), dict[bytes, Snapshot]()
            records = size = 0
            for trace, final in self._needing_attention(now):
                self._taken = True
                if trace.trace_id not in snapshots:
                    timing = self._schedule.take(trace, now, final)
                    snapshots[trace.trace_id] = Snapshot(
                        trace, timing, list(trace.fresh), trace.record_count, trace.size
                    )
                    records, size = records + trace.record_count, size + trace.size
                if records >= TURN_RECORDS or size >= TURN_BYTES:
                    return list(snapshots.values()), True
        return list(snapshots.values()), False

    def load(self, snapshots: Sequence[Snapshot]) -> list[list[Record]]:
        """All the records of each snapshot."""
        chunks = self._store.read([chunk_id for each in snapshots for chunk_id in each.trace.chunk_ids])
        return [[r for chunk_id in each.trace.chunk_ids for r in chunks[chunk_id]] + each.fresh for each in snapshots]

    def finish(self, outcomes: Sequence[tuple[Snapshot, Examination]]) -> None:
        """Keep only what each examination left. Its scores must be in the ledger by now."""
        shrunk = [(taken, result) for taken, result in outcomes if len(result.remaining) < taken.record_count]
        new_ids = self._store.replace(
            [chunk_id for taken, _ in shrunk for chunk_id in taken.trace.chunk_ids],
            [Chunk(taken.trace.trace_id, result.remaining, True) for taken, result in shrunk if result.remaining],
        )
        with self._changed:
            for taken, result in shrunk:
                self._shrink(taken, result.remaining, new_ids.get(taken.trace.trace_id))
            for taken, result in outcomes:
                self._schedule.note_examined(taken.trace, taken.timing, result)
            self._taken = False
            self._changed.notify_all()

    def tidy(self, *, move: bool = True, everything: bool = False) -> bool:
        """Move the oldest fresh records into chunks and cut the journal. Returns whether there may be more to do."""
        # Senders wait meanwhile. Otherwise a trace that never pauses would hold on to the journal for good.
        with self._changed:
            horizon = self._next_request if everything else self._journal_horizon()
            moving = self._oldest_fresh(horizon) if move else []
            for trace_id, chunk_id in self._store.replace([], moving).items():
                trace = self._with_fresh.pop(trace_id)
                trace.chunk_ids, trace.fresh = (*trace.chunk_ids, chunk_id), []
            self._cut_journal(next((trace.first_request for trace in self._with_fresh.values()), self._next_request))
        return bool(moving)

    def _now(self) -> float:
        return self._clock.monotonic()

    def _heard_until(self) -> float:
        # A full buffer gets room only when runs settle, so then they must not wait for the requests that wait for it.
        return self._now() if self._is_full() else self.in_transit.heard_until()

    def _recover(self) -> None:
        """Idle time starts again from now, since time spent stopped says nothing about a run."""
        now, unhurried = self._now(), {}
        for chunk in self._store.chunks():
            trace = self._schedule.note_arrival(chunk.trace_id, now, may_have_ended=chunk.watch)
            trace.chunk_ids += (chunk.id,)
            self._grow(trace, chunk.record_count, chunk.size)
            unhurried[chunk.trace_id] = trace
        for request_id, decoded in self._store.replay():
            self._admit(request_id, len(decoded.encoded), sort_by_trace(decoded, self.rules.selectors))
        self._recheck([trace for trace in unhurried.values() if not trace.ending])

    def _recheck(self, traces: Sequence[OpenTrace]) -> None:
        """Examine these again, spread out so that runs which are ending do not wait behind them."""
        now = self._now()
        for position, trace in enumerate(traces):
            trace.news_since = now if trace.news_since is None else trace.news_since
            trace.watch, trace.rest_until = True, now + position * RECHECK_SPACING
            self._schedule.enqueue(trace)

    def _admit(self, request_id: int, request_size: int, batch: Batch) -> None:
        now, note_arrival, may_have_ended = self._now(), self._schedule.note_arrival, batch.may_have_ended
        self._journal.append(_JournalEntry(request_id, request_size, now))
        self._journal_size += request_size
        self._next_request = request_id + 1
        for trace_id, records in batch.traces.items():
            trace = note_arrival(trace_id, now, may_have_ended=trace_id in may_have_ended)
            if not trace.fresh:
                trace.first_request = request_id
                self._with_fresh[trace_id] = trace
            trace.fresh += records
            self._grow(trace, len(records), size_of(records))

    def _grow(self, trace: OpenTrace, records: int, size: int) -> None:
        trace.record_count += records
        trace.size += size
        self._size += size
        if self._schedule.over_limit(trace):
            self._schedule.enqueue(trace)

    def _shrink(self, taken: Snapshot, remaining: list[Record], chunk_id: int | None) -> None:
        trace = taken.trace
        trace.chunk_ids = (chunk_id,) if chunk_id else ()
        trace.fresh = trace.fresh[len(taken.fresh) :]
        if not trace.fresh:
            self._with_fresh.pop(trace.trace_id, None)
        self._grow(trace, len(remaining) - taken.record_count, size_of(remaining) - taken.size)

    def _is_full(self) -> bool:
        return self._size > self.limits.size * HEADROOM or len(self._schedule.traces) > self.limits.traces * HEADROOM

    def _has_room(self) -> bool:
        behind = self._schedule.lag(self._heard_until()) > MAX_LAG_SECONDS
        return not (behind or self._is_full() or self._journal_size > self.limits.journal_size * 2)

    def _needing_attention(self, now: float) -> Iterator[tuple[OpenTrace, Cause | None]]:
        excess_size, excess_traces = self._size - self.limits.size, len(self._schedule.traces) - self.limits.traces
        for trace in self._schedule.expendable() if excess_size > 0 or excess_traces > 0 else ():
            yield trace, Cause.EVICTED
            excess_size, excess_traces = excess_size - trace.size, excess_traces - 1
            if excess_size <= 0 and excess_traces <= 0:
                break
        yield from ((trace, None) for trace in self._schedule.due(now))
        yield from ((trace, Cause.ABANDONED) for trace in self._schedule.abandoned(now))

    def _journal_horizon(self) -> int:
        """The oldest journal entry that may stay."""
        size, too_old = self._journal_size, self._now() - JOURNAL_SECONDS
        for entry in self._journal:
            if size <= self.limits.journal_size and entry.written > too_old:
                return entry.id
            size -= entry.size
        return self._next_request

    def _oldest_fresh(self, horizon: int) -> list[Chunk]:
        moving, records = [], 0
        for trace in self._with_fresh.values():
            if trace.first_request >= horizon or records >= TURN_RECORDS:
                break
            moving.append(Chunk(trace.trace_id, trace.fresh, trace.ending or bool(trace.known_since)))
            records += len(trace.fresh)
        return moving

    def _cut_journal(self, needed: int) -> None:
        if not self._journal or self._journal[0].id >= needed:
            return
        self._store.cut_journal(needed)
        while self._journal and self._journal[0].id < needed:
            self._journal_size -= self._journal.popleft().size
        self._changed.notify_all()
