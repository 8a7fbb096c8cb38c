"""A conversation turn by turn, for people to read."""

from typing import NamedTuple

from sqlalchemy import and_, exists, select

from tracescore.store.ledger.schema import KEPT_RUNS, RUNS, TURNS
from tracescore.store.ledger.score_search import RecordedScore, ScoreSearch
from tracescore.store.ledger.table import TableStore, of_run, same_run


class Conversation(NamedTuple):
    """Agents and environments that use the same id each have a conversation of their own, with its own `key`."""

    conversation_id: str
    key: str


class RecordedTurn(NamedTuple):
    trace_id: str
    span_id: str
    agent: str
    started_ns: int
    ended_at: float | None
    late_spans: int | None
    is_kept: bool
    """Whether `kept_runs` has the whole run."""
    packed: bytes | None
    """The stored `Turn`, while there is one."""
    scores: list[RecordedScore]
    """Those of the conversation so far too, which their `scope` tells apart."""


class ConversationSearch(TableStore):
    """It finds the turns of any scored run that has a conversation id, whether or not they were stored."""

    def of_run(self, trace_id: str, span_id: str) -> Conversation | None:
        query = select(RUNS.c.conversation_id, RUNS.c.conversation_key).where(of_run(RUNS, trace_id, span_id))
        with self._database.reading() as transaction:
            return next((Conversation(*row) for row in transaction.rows(query) if row[1]), None)

    def with_id(self, conversation_id: str, limit: int) -> list[Conversation]:
        keys = select(RUNS.c.conversation_key).where(RUNS.c.conversation_id == conversation_id).distinct()
        with self._database.reading() as transaction:
            rows = transaction.rows(keys.order_by(RUNS.c.conversation_key).limit(limit))
        return [Conversation(conversation_id, key) for (key,) in rows if key]

    def turns(self, conversation: Conversation, limit: int, offset: int = 0) -> list[RecordedTurn]:
        """Oldest first."""
        runs, is_kept = RUNS.c, exists().where(same_run(KEPT_RUNS, RUNS))
        query = (
            select(*runs[RecordedTurn._fields[:6]], is_kept, TURNS.c.turn)
            .outerjoin_from(RUNS, TURNS, and_(same_run(TURNS, RUNS), TURNS.c.conversation_key == runs.conversation_key))
            .where(runs.conversation_id == conversation.conversation_id, runs.conversation_key == conversation.key)
            .order_by(runs.started_ns, runs.trace_id, runs.span_id)
        )
        with self._database.reading() as transaction:
            rows = transaction.rows(query.limit(limit).offset(offset))
        scores = ScoreSearch(self._database)
        return [RecordedTurn._make([*row, scores.of_run(row[0], row[1])]) for row in rows]
