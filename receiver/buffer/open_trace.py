"""What is kept in memory about a trace that has records in the buffer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from tracescore.core.otlp.records import Record


class State(Enum):
    """What has arrived since a trace was last examined, which decides when it is examined next."""

    IDLE = "idle"
    """Nothing. It is due only at its deadline, if it has one."""
    WATCHED = "watched"
    """Nothing, but any span may end a run: the trace is new, has a root, or had a run closed."""
    GROWING = "growing"
    """Child spans that cannot end a run, in a trace that was idle. It is due after a long quiet."""
    CHANGED = "changed"
    """Child spans, in a trace that was watched. It is due once it has settled."""
    ENDING = "ending"
    """A span that may be a run's root. It is due once it has settled, and its runs are not evicted until then."""


# Looking up an enum member is slow before Python 3.12, and these are read for every trace of every request.
IDLE, WATCHED, GROWING, CHANGED, ENDING = State


@dataclass(slots=True, eq=False)
class OpenTrace:
    """Where a trace's records are, and when it is next examined. Times are on the buffer's monotonic clock."""

    trace_id: bytes
    last_arrival: float
    chunk_ids: tuple[int, ...] = ()
    journaled: list[Record] = field(default_factory=list)
    """Records that are in the journal but in no chunk."""
    first_request: int = 0
    """The oldest journal entry that `journaled` needs."""
    record_count: int = 0
    size: int = 0
    state: State = WATCHED
    may_be_plain: bool = True
    """False once an examination has found a sign of an agent."""
    first_unexamined_at: float = 0.0
    """When the first record arrived that no examination has seen. It means nothing while idle or watched."""
    known_since: Mapping[bytes, float] | None = None
    """For each root whose run was held back, when it became known."""
    deadline: float = math.inf
    not_before: float = 0.0
    queued_for: float = math.inf
    """The time of its live entry in the schedule's heap."""

    @property
    def has_unexamined(self) -> bool:
        return self.state is not IDLE and self.state is not WATCHED
