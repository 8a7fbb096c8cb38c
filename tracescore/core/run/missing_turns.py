"""Signs, in stored turns themselves, that they are not all that there were."""

from collections.abc import Sequence

from tracescore.core.run.gaps import Gap, partial_history
from tracescore.core.run.turn import Opening, Turn

_MISSING_REPLY = partial_history("the provider keeps the earlier turns, and one of them is not stored")


def missing_turns(turns: Sequence[Turn], following: Opening | None = None) -> Gap | None:
    """`following` is the opening of the run that comes after them."""
    replies: set[str | None] = set()
    for number, turn in enumerate(turns):
        if (turn.opening.follows and not number) or turn.opening.turns_shown > number:
            return partial_history("a stored turn follows one that is not stored")
        if _follows_unknown_reply(turn.opening, replies):
            return _MISSING_REPLY
        replies.add(turn.response_id)
    return _MISSING_REPLY if following and _follows_unknown_reply(following, replies) else None


def _follows_unknown_reply(opening: Opening, replies: set[str | None]) -> bool:
    # A turn that did not record its reply's id may be the one.
    return opening.previous_response_id is not None and replies.isdisjoint((opening.previous_response_id, None))
