"""Reading stored turns back, as a run's history or its delegates."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tracescore.core.conversation_key import conversation_key, is_over_limit
from tracescore.core.run import Run
from tracescore.core.run.turn import Turn
from tracescore.core.score import RunKey, Subject
from tracescore.store.ledger.turns import AS_DELEGATE, ListedTurn, Turns

CACHE_BYTES = 8 * 2**20
"""Of packed turns. Unpacked, they take several times as much."""


class StoredHistory(NamedTuple):
    turns: list[Turn]
    partial: bool
    lost: int
    """How many turns are known of, and are not among `turns`."""


class HistoryReader:
    """Remembers recent turns, so that a long conversation is not unpacked again for each new one. For one thread."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._cache: OrderedDict[RunKey, tuple[Turn, int]] = OrderedDict()
        self._cached_bytes = 0

    def before(self, subject: Subject, key: str) -> StoredHistory:
        listed = self._turns.before(subject, key)
        stored = [each for each in listed if each.size is not None]
        if is_over_limit(len(listed), sum(each.size or 0 for each in stored)):
            return StoredHistory([], True, len(listed))
        turns = self._load(key, stored)
        lost = len(listed) - len(turns)
        return StoredHistory(turns, bool(lost) or any(each.late_spans for each in listed), lost)

    def completed(self, kept: Run) -> Run:
        """A kept run whose scores needed no history was given none. It gets what is stored now."""
        if not kept.earlier_turns_partial or kept.earlier_turns:
            return kept
        subject = Subject.of(kept)
        turns, partial, lost = self.before(subject, conversation_key(subject))
        return replace(kept, earlier_turns=turns, earlier_turns_partial=partial, earlier_turns_lost=lost)

    def delegates(self, trace_id: str, root_ids: Sequence[str]) -> list[Turn | None]:
        """None for each that is not stored."""
        packed = self._turns.read(AS_DELEGATE, [trace_id]) if root_ids else {}
        return [unpack_turn(packed.get((trace_id, root_id))) for root_id in root_ids]

    def _load(self, key: str, listed: Sequence[ListedTurn]) -> list[Turn]:
        cache, wanted = self._cache, [(each.trace_id, each.span_id) for each in listed]
        if missing := {trace_id for trace_id, span_id in wanted if (trace_id, span_id) not in cache}:
            for run_key, packed in self._turns.read(key, list(missing)).items():
                if run_key not in cache and (turn := unpack_turn(packed)):
                    cache[run_key] = turn, len(packed)
                    self._cached_bytes += len(packed)
        found = [run_key for run_key in wanted if run_key in cache]
        for run_key in found:
            cache.move_to_end(run_key)
        turns = [cache[run_key][0] for run_key in found]
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= cache.popitem(last=False)[1][1]
        return turns


def unpack_turn(packed: bytes | None) -> Turn | None:
    try:
        return None if packed is None else Turn.unpack(packed)
    except Exception:  # noqa: BLE001 - a damaged turn is a lost one, and must not stop the scoring
        return None
