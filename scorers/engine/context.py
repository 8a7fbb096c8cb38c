"""What a run is scored with beyond its own spans: earlier turns and delegates. Files and the service share this."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import msgpack

from tracescore.core.conversation_key import MAX_CONVERSATION_BYTES
from tracescore.core.run import Cause, Run
from tracescore.core.run.conversation import Conversation, conversation_of
from tracescore.core.run.turn import Turn

CONTEXT_ATTRIBUTE = "tracescore.context"


def is_storable(run: Run) -> bool:
    """Any other run is a turn, or a delegate, that was lost."""
    return run.root is not None and run.cause not in (Cause.EVICTED, Cause.TOO_LARGE)


def with_history(run: Run, turns: Sequence[Turn], *, partial: bool, lost: int) -> Run:
    return replace(run, earlier_turns=turns, earlier_turns_partial=partial, earlier_turns_lost=lost)


def with_delegates(run: Run, turns: Sequence[Turn | None], *, some_missing: bool) -> Run:
    """None stands for a delegate that was lost."""
    known = [turn for turn in turns if turn]
    if sum(len(turn.pack()) for turn in known) > MAX_CONVERSATION_BYTES:
        known = []
    return replace(run, delegates=known, delegates_partial=some_missing or len(known) < len(turns))


class CarriedContext(NamedTuple):
    """A frozen run's context, as an attribute of its root. Any sender could set that, so only files are asked."""

    earlier_turns: Sequence[Turn] = ()
    earlier_turns_partial: bool = False
    delegates: Sequence[Turn] = ()
    delegates_partial: bool = False
    turns: Sequence[Turn] = ()
    """All those of the conversation, if it was scored with this run as its last."""
    turns_partial: bool = False
    root_only: bool = False
    """The run itself was not kept."""
    earlier_turns_lost: int = 0

    @classmethod
    def of(cls, run: Run, conversation: Conversation | None) -> Self | None:
        """None if there is nothing to carry."""
        if isinstance(run, Conversation):
            return cls(turns=run.turns, turns_partial=run.turns_partial, root_only=True)
        own = cls(run.earlier_turns, run.earlier_turns_partial, run.delegates, run.delegates_partial)
        own = own._replace(earlier_turns_lost=run.earlier_turns_lost)
        if conversation:
            return own._replace(turns=conversation.turns, turns_partial=conversation.turns_partial)
        return own if run.conversation_id or any(own) else None

    @classmethod
    def on(cls, run: Run) -> Self | None:
        if run.root is None or CONTEXT_ATTRIBUTE not in run.root:
            return None
        try:
            fields = msgpack.unpackb(base64.b64decode(run.root.text(CONTEXT_ATTRIBUTE)))
            earlier, earlier_partial, delegates, delegates_partial, turns, turns_partial, root_only, *added = fields
            carried = cls(
                list(map(Turn.unpack, earlier)),
                bool(earlier_partial),
                list(map(Turn.unpack, delegates)),
                bool(delegates_partial),
                list(map(Turn.unpack, turns)),
                bool(turns_partial),
                bool(root_only),
                int(added[0]) if added else 0,
            )
            if turns or root_only:
                carried.conversation()
        except Exception:  # noqa: BLE001 - it was cut or edited on the way, in any manner
            return cls(earlier_turns_partial=True, delegates_partial=True)
        return carried

    def conversation(self) -> Conversation:
        return conversation_of(self.turns, partial=self.turns_partial)

    def attribute(self) -> str:
        fields = [each if isinstance(each, int) else [turn.pack() for turn in each] for each in self]
        return base64.b64encode(msgpack.packb(fields)).decode()
