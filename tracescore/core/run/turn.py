"""A run without its spans: what later turns, and the agent that delegated to it, need to know of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from tracescore.core.calls import Message, ToolCall, ToolDefinition
from tracescore.core.run.ending import Failure
from tracescore.core.run.gaps import Fact, Gap

if TYPE_CHECKING:
    from tracescore.core.run.run import Run

TOTALS = ("input_tokens", "output_tokens", "cost_usd", "estimated_cost_usd")


class Said(NamedTuple):
    """A message, and when it was said. A user's message has no text if that was not captured."""

    time_ns: int
    message: Message


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What a turn's own spans show of the turns before it."""

    turns_shown: int = 0
    """How many earlier turns of the user its first model input repeats."""
    follows: bool = False
    """There was something before it, whether or not that is shown."""
    resumes: bool | None = None
    """It takes up the work of a run that paused. None when its spans cannot tell."""
    previous_response_id: str | None = None
    """The reply that it follows, where the provider keeps the history."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One run's own messages, calls and totals. It repeats nothing of earlier turns, so it does not grow with them.

    Store `Turn.of(run).pack()`, and give a later run `earlier_turns=[Turn.unpack(stored), ...]`.
    """

    trace_id: str = ""
    span_id: str = ""
    parent_id: str = ""
    start_ns: int = 0
    end_ns: int = 0
    agent: str | None = None
    convention: str = ""
    conversation_id: str | None = None
    response_id: str | None = None
    failure: Failure | None = None
    paused: bool = False
    opening: Opening = field(default_factory=Opening)
    totals: Mapping[str, float] = field(default_factory=dict)
    """Those of `TOTALS` that were captured."""
    model_calls: tuple[Mapping[str, Any], ...] = ()
    """The fields of each `ModelCall`, less its span."""
    tool_calls: tuple[ToolCall, ...] = ()
    """They have no span, but keep its times."""
    said: tuple[Said, ...] = ()
    input: str | None = None
    output: str | None = None
    instructions: str | None = None
    documents: tuple[str, ...] = ()
    tool_definitions: tuple[ToolDefinition, ...] = ()
    """Of the tools that it called."""
    gaps: Mapping[Fact, Gap] = field(default_factory=dict)
    root: bytes = b""
    """The root span with its short attributes only, as packed records, for a conversation's score to hang on."""

    @staticmethod
    def of(run: "Run", *, content: bool = True) -> "Turn":
        """It packs into `MAX_TURN_BYTES` at most. Without `content` it holds no text, argument or result."""
        from tracescore.core.run.turn_making import turn_of

        return turn_of(run, content=content)

    def pack(self) -> bytes:
        from tracescore.core.run.turn_packing import pack_turn

        return pack_turn(self)

    @staticmethod
    def unpack(packed: bytes) -> "Turn":
        """Ignores the fields that a later release has added."""
        from tracescore.core.run.turn_packing import unpack_turn

        return unpack_turn(packed)

    def with_gaps(self, gaps: Mapping[Fact, Gap]) -> "Turn":
        return replace(self, gaps={**gaps, **self.gaps})
