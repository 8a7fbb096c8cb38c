"""When each open trace is next worth examining.

Examining a trace means decoding all of it, so one that only gains ordinary child spans is left alone.
"""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tracescore.core.otlp.records import Record
from tracescore.core.run import Cause
from tracescore.receiver.runs.completion import BUSY_INTERVAL, MAX_WAIT, Examination, Rules, Timing

REST_PER_RECORD = 100e-6
"""After an examination a trace rests for this long a span, so that a huge one cannot take all the CPU."""

_NO_ROOTS: Mapping[bytes, float] = {}


@dataclass(slots=True, eq=False)
class OpenTrace:
    trace_id: bytes
    last_arrival: float
    chunk_ids: tuple[int, ...] = ()
    fresh: list[Record] = field(default_factory=list)
    """Records that are in the journal but in no chunk."""
    first_request: int = 0
    """The oldest journal entry that `fresh` needs."""
    record_count: int = 0
    size: int = 0
    news_since: float | None = None
    """When the first record arrived that no examination has seen."""
    ending: bool = False
    """A span has arrived that may end a run, and the trace has not been quiet since."""
    watch: bool = True
    """Examine it whenever it goes quiet. New traces are watched, since they may continue a closed one."""
    known_since: Mapping[bytes, float] | None = None
    deadline: float = math.inf
    rest_until: float = 0.0
    queued_for: float = math.inf


class Schedule:
    """Not thread-safe: the buffer's lock guards it."""

    def __init__(self, rules: Rules, abandon_after: float) -> None:
        self.rules, self._abandon_after = rules, abandon_after
        self.traces: OrderedDict[bytes, OpenTrace] = OrderedDict()
        """Longest idle first."""
        self.waiting: set[bytes] = set()
        self._plain: dict[bytes, OpenTrace] = {}
        self._queue: list[tuple[float, bytes]] = []

    def note_arrival(self, trace_id: bytes, now: float, *, may_have_ended: bool) -> OpenTrace:
        trace = self.traces.get(trace_id)
        if trace is None:
            trace = self.traces[trace_id] = OpenTrace(trace_id, now)
        else:
            trace.last_arrival = now
            self.traces.move_to_end(trace_id)
        if trace.news_since is None or (may_have_ended and not trace.ending):
            if trace.news_since is None or not trace.known_since:
                trace.news_since = now
            if may_have_ended and not trace.ending:
                trace.ending = True
                trace.rest_until = min(trace.rest_until, now + trace.record_count * REST_PER_RECORD)
            self._plain.pop(trace_id, None)
            self.enqueue(trace)
        return trace

    def note_examined(self, trace: OpenTrace, timing: Timing, result: Examination) -> None:
        if not trace.record_count:
            del self.traces[trace.trace_id]
            self.waiting.discard(trace.trace_id)
            return
        trace.watch, trace.known_since = result.any_span_may_end_a_run, result.known_since or None
        trace.deadline = result.deadline or math.inf
        trace.rest_until = timing.now + trace.record_count * REST_PER_RECORD
        if result.known_since and timing.now < timing.last_arrival + self.rules.settle:
            trace.ending, trace.news_since = True, timing.now
        if result.only_plain_traffic and trace.news_since is None:
            self._plain[trace.trace_id] = trace
        (self.waiting.add if result.waiting else self.waiting.discard)(trace.trace_id)
        self.enqueue(trace)

    def take(self, trace: OpenTrace, now: float, final: Cause | None) -> Timing:
        """Mark everything that has arrived as seen."""
        news_since = now if trace.news_since is None else trace.news_since
        trace.news_since, trace.ending, trace.deadline = None, False, math.inf
        self._plain.pop(trace.trace_id, None)
        return Timing(now, trace.last_arrival, news_since, trace.known_since or _NO_ROOTS, final)

    def due(self, now: float) -> Iterator[OpenTrace]:
        while self._queue and self._queue[0][0] <= now:
            queued_for, trace_id = heapq.heappop(self._queue)
            trace = self.traces.get(trace_id)
            if trace and trace.queued_for == queued_for:
                trace.queued_for = math.inf
                if self._due_at(trace) <= now:
                    yield trace
                else:
                    self.enqueue(trace)

    def abandoned(self, now: float) -> Iterator[OpenTrace]:
        for trace in self.traces.values():
            if now < trace.last_arrival + max(self._abandon_after, self.rules.settle):
                return
            yield trace

    def expendable(self) -> Iterator[OpenTrace]:
        """In the order in which to evict: plain traffic, then the longest idle. Runs about to be scored are spared."""
        yield from list(self._plain.values())
        yield from (trace for trace in self.traces.values() if not trace.ending)

    def lag(self, now: float) -> float:
        return max(now - self._queue[0][0], 0) if self._queue else 0

    def enqueue(self, trace: OpenTrace) -> None:
        # An arrival mostly makes a trace due later. Its old entry then stays, and is moved when it comes up.
        if (due_at := self._due_at(trace)) < trace.queued_for:
            trace.queued_for = due_at
            heapq.heappush(self._queue, (due_at, trace.trace_id))

    def over_limit(self, trace: OpenTrace) -> bool:
        return trace.record_count > self.rules.max_spans or trace.size > self.rules.max_bytes

    def _due_at(self, trace: OpenTrace) -> float:
        if trace.news_since is None:
            return trace.deadline
        if trace.ending or trace.watch or self.over_limit(trace):
            due_at = min(trace.last_arrival + self.rules.settle, trace.news_since + BUSY_INTERVAL)
        else:
            due_at = trace.last_arrival + MAX_WAIT
        return min(max(due_at, trace.rest_until), trace.deadline)
