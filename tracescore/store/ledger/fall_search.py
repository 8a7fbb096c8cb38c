"""What the ledger can say about a fall in one pass rate."""

import json
from collections import Counter

from sqlalchemy import ColumnElement, exists, func, select

from tracescore.core.dimensions import Dimensions
from tracescore.core.score import DECIDED, Label
from tracescore.core.tally import Tally
from tracescore.store.ledger.schema import NOT_PASSED, RUNS, SCORES, SLICE_COUNTS, SLICES
from tracescore.store.ledger.score_counts import Series, of_series, sums
from tracescore.store.ledger.slices import UNNAMED, having, stored_slice
from tracescore.store.ledger.table import TableStore, same_run

_JUDGEMENTS = 50


class FallSearch(TableStore):
    """Each method takes the `dimensions` that the runs must have."""

    def slices(self, series: Series, start: int, end: int, dimensions: Dimensions) -> list[tuple[Dimensions, Tally]]:
        """The scores of each slice in these hours."""
        counts, (agent, name, version) = SLICE_COUNTS.c, series.key
        totals = select(counts.slice, *sums(SLICE_COUNTS)).where(*of_series(SLICE_COUNTS))
        each = totals.where(counts.hour >= start, counts.hour < end).group_by(counts.slice).subquery()
        query = select(SLICES.c.dimensions, *each.c[Tally._fields]).join_from(each, SLICES, SLICES.c.id == each.c.slice)
        query = query.where(*having(SLICES.c.dimensions, dimensions))
        with self._database.reading() as transaction:
            rows = transaction.rows(query, agent_key=agent, name=name, version=version)
        return [(stored_slice(agent, text).dimensions, Tally(*tally)) for text, *tally in rows]

    def reasons(self, series: Series, since: int, dimensions: Dimensions, limit: int) -> list[tuple[str | None, int]]:
        """Those of its fails, commonest first."""
        scores = SCORES.c
        fails = (NOT_PASSED, scores.label == Label.FAIL.value, scores.counted_at >= since)
        query = select(scores.reason, func.count()).where(*fails, *_of(series, dimensions)).group_by(scores.reason)
        with self._database.reading() as transaction:
            rows = transaction.rows(query.order_by(func.count().desc(), scores.reason).limit(limit))
        return [(reason, count) for reason, count in rows]

    def judge_model(self, series: Series, start: int, end: int, dimensions: Dimensions) -> str | None:
        """The model that answered most of the last judgements of runs in this period."""
        scores = SCORES.c
        query = select(scores.details).where(scores.counted_at >= start, scores.counted_at < end)
        query = query.where(scores.label.in_([label.value for label in DECIDED]), *_of(series, dimensions))
        with self._database.reading() as transaction:
            rows = transaction.rows(query.order_by(scores.counted_at.desc()).limit(_JUDGEMENTS))
        models = Counter(model for (details,) in rows if (model := json.loads(details or "{}").get("model")))
        return str(models.most_common(1)[0][0]) if models else None


def _of(series: Series, dimensions: Dimensions) -> list[ColumnElement[bool]]:
    agent, name, version = series.key
    spellings = ["", UNNAMED] if agent == UNNAMED else [func.lower(series.agent)]
    conditions = [SCORES.c.name == name, SCORES.c.version == version, func.lower(SCORES.c.agent).in_(spellings)]
    of_runs = exists().where(same_run(RUNS, SCORES), *having(RUNS.c.dimensions, dimensions))
    return [*conditions, of_runs] if dimensions else conditions
