"""The answer to each query, which the API sends as it is and the page renders."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tracescore.common.clock import Clock
from tracescore.core.score import Label
from tracescore.store.ledger import Ledger
from tracescore.store.ledger.score_counts import UNNAMED
from tracescore.store.ledger.score_search import FailureFilter, ScoreSearch
from tracescore.web.documents import Document, Documents, series_document, timestamp
from tracescore.web.queries import WINDOWS, FailuresQuery, RunQuery, TraceQuery, TrendsQuery, cursor_at

Row = TypeVar("Row")


class NotFound(Exception):
    """The query names something that the ledger does not hold."""


class Reports:
    """Has a method for each view, which reads the ledger."""

    def __init__(self, ledger: Ledger, documents: Documents, clock: Clock) -> None:
        self._ledger, self._documents, self._clock = ledger, documents, clock
        self._search = ScoreSearch(ledger.database)

    def is_empty(self) -> bool:
        return self._search.is_empty()

    def trends(self, query: TrendsQuery) -> Document:
        window = WINDOWS[query.window]
        since = window.start(self._clock.time())
        found = self._ledger.scores.counts.series(
            since=since,
            step=window.step,
            agent=query.agent,
            name=query.name,
            after=query.cursor,
            limit=query.limit + 1,
            dimensions=query.dimensions,
        )
        page = _page(found, query.limit, series_document, lambda series: series.key)
        return {"since": timestamp(since), "step_s": window.step, **page}

    def failures(self, query: FailuresQuery) -> Document:
        wanted = FailureFilter(
            labels=[query.label] if query.label else [Label.FAIL.value, Label.ERROR.value],
            since=WINDOWS[query.window].start(self._clock.time()) if query.window else None,
            **query.model_dump(include={"agent", "name", "version", "reason", "dimensions"}),
        )
        found = self._search.failures(wanted, query.cursor, query.limit + 1)
        return _page(found, query.limit, self._documents.score, lambda score: (score.counted_at, score.id))

    def trace(self, query: TraceQuery) -> Document:
        found = self._search.of_trace(query.trace_id, query.cursor, query.limit + 1)
        return _page(found, query.limit, self._documents.score, lambda last: (last.span_id, last.name, last.version))

    def run(self, query: RunQuery) -> Document:
        scores = self._search.of_run(query.trace_id, query.span_id)
        run = self._ledger.kept_runs.get(query.trace_id, query.span_id)
        recorded = self._ledger.runs.get(query.trace_id, query.span_id)
        if not recorded or not (scores or run):
            raise NotFound("no such run has been scored; it may still be open, or be past the retention time")
        [start] = query.cursor
        end = start + query.limit
        return {
            "trace_id": query.trace_id,
            "span_id": query.span_id,
            "agent": recorded.agent or UNNAMED,
            "ended_at": recorded.ended_at and timestamp(recorded.ended_at),
            "conversation_id": recorded.conversation_id,
            "dimensions": recorded.dimensions,
            "late_spans": recorded.late_spans,
            "trace_url": self._documents.link(query.trace_id, query.span_id),
            "content_shown": self._documents.show_content,
            "scores": [self._documents.score(score) for score in scores],
            "run": self._documents.run(run, slice(start, end)) if run else None,
            "next": cursor_at([end]) if run and end < len(run.tool_calls) else None,
        }


def _page(
    found: Sequence[Row], limit: int, document: Callable[[Row], Document], position: Callable[[Row], Sequence[object]]
) -> Document:
    """`found` holds one row past the limit if there is another page."""
    cursor = cursor_at(position(found[limit - 1])) if len(found) > limit else None
    return {"items": [document(row) for row in found[:limit]], "next": cursor}
