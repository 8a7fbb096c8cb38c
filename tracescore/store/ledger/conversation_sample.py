"""How the scores of a sample of conversations came out, which shows how alike the turns of one are."""

import math
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, and_, case, func, or_, select

from tracescore.core.dimensions import Dimensions
from tracescore.core.score import Label
from tracescore.store.ledger.schema import RUNS, SCORES, SLICES
from tracescore.store.ledger.score_counts import SeriesKey
from tracescore.store.ledger.slices import having
from tracescore.store.ledger.table import TableStore, same_run

SAMPLE_RUNS = 2000
"""About so many of each agent's. Up to this number, all are read."""

Outcomes = list[tuple[int, int, int]]
"""A conversation's passes and fails, and how many conversations had just those."""


class ConversationSample(TableStore):
    """A conversation is taken whole or not at all. A run outside any is a conversation of its own."""

    def outcomes(
        self, run_counts: Mapping[str, int], names: Collection[str], since: float, until: float, dimensions: Dimensions
    ) -> dict[SeriesKey, Outcomes]:
        """`run_counts` says about how many such runs each wanted agent has, by its key."""
        one_in = {agent: max(math.ceil(count / SAMPLE_RUNS), 1) for agent, count in run_counts.items()}
        if not one_in:
            return {}
        runs, scores, agent = RUNS.c, SCORES.c, SLICES.c.agent_key
        # Keys are hashes, so those below a bound are a fair sample.
        bounds = {key: f"{16**6 // number:06x}" if number > 1 else "g" for key, number in one_in.items()}
        is_alone = runs.conversation_key.is_(None)
        is_taken = or_(
            runs.conversation_key < case(bounds, value=agent),
            and_(is_alone, runs.id % case(one_in, value=agent) == 0),
        )
        series = (agent, scores.name, scores.version)
        conversations = (
            select(*series, _count(Label.PASS).label("passed"), _count(Label.FAIL).label("failed"))
            .select_from(RUNS.join(SLICES, SLICES.c.id == runs.slice).join(SCORES, same_run(SCORES, RUNS)))
            .where(runs.counted_at >= since, runs.counted_at < until, scores.name.in_(names))
            .where(or_(is_alone, runs.conversation_key < max(bounds.values())))
            .where(is_taken, *having(SLICES.c.dimensions, dimensions))
            .group_by(*series, runs.conversation_key, case((is_alone, runs.id)))
            .subquery()
        )
        found: dict[SeriesKey, Outcomes] = {}
        with self._database.reading() as transaction:
            rows = transaction.rows(select(conversations, func.count()).group_by(*conversations.c))
        for agent_key, name, version, passed, failed, count in rows:
            found.setdefault((agent_key, name, version), []).append((passed, failed, count))
        return found


def _count(label: Label) -> ColumnElement[int]:
    return func.count().filter(SCORES.c.label == label.value)
