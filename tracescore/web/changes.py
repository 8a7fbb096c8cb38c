"""The answer to `changes`: each pass rate that fell, with when, where and why."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from tracescore.analysis.design_effect import design_effect
from tracescore.analysis.falls import Cell, Fall, Onset, confirm_fall, find_onset
from tracescore.common.clock import Clock
from tracescore.core.dimensions import Dimensions
from tracescore.core.score import Kind, Label
from tracescore.core.tally import total
from tracescore.store.ledger import Ledger
from tracescore.store.ledger.conversation_sample import ConversationSample
from tracescore.store.ledger.fall_search import FallSearch
from tracescore.store.ledger.score_counts import Series
from tracescore.store.ledger.score_search import FailureFilter, RecordedScore, ScoreSearch
from tracescore.store.ledger.slices import HOUR
from tracescore.web.change_queries import ChangesQuery
from tracescore.web.documents import Document, rate_document, timestamp
from tracescore.web.queries import WINDOWS

MAX_RATES, MAX_FALLS = 2000, 50
MAX_REASONS, EXAMPLES = 20, 3


class _Scope(NamedTuple):
    """The runs that a query is about."""

    start: int
    end: int
    dimensions: Dimensions


class _Lead(NamedTuple):
    """A rate that may have fallen."""

    series: Series
    onset: Onset
    cells: list[Cell]


class Changes:
    """`misjudged_anchors` gives how many anchors got a wrong verdict in their last check, by agent key."""

    def __init__(self, ledger: Ledger, misjudged_anchors: Callable[[], Mapping[str, int]], clock: Clock) -> None:
        self._counts, self._misjudged_anchors, self._clock = ledger.scores.counts, misjudged_anchors, clock
        self._sample, self._falls = ConversationSample(ledger.database), FallSearch(ledger.database)
        self._scores = ScoreSearch(ledger.database)

    def report(self, query: ChangesQuery) -> Document:
        window, now = WINDOWS[query.window], self._clock.time()
        scope = _Scope(window.start(now), int(now) + HOUR, query.dimensions)
        read = partial(self._counts.series, since=scope.start, after=None, limit=MAX_RATES, dimensions=scope.dimensions)
        rates = read(step=window.step, agent=query.agent, name=query.name)
        # The costlier evidence is read only for the rates that are still in question.
        leads = [lead for series in rates if (lead := self._lead(series, scope, len(rates)))]
        if window.step > HOUR:
            hourly = (
                self._lead(series, scope, len(rates)) or lead
                for lead in leads
                for series in read(step=HOUR, agent=lead.series.agent, name=lead.series.key[1])
                if series.key == lead.series.key
            )
            leads = list(hourly)
        falls = sorted(self._confirmed(leads, scope, len(rates)), key=lambda pair: -pair[1].extra_failures)
        misjudged = self._misjudged_anchors() if falls else {}
        return {
            "since": timestamp(scope.start),
            "items": [self._item(series, fall, scope, misjudged) for series, fall in falls[:MAX_FALLS]],
            "truncated": len(rates) == MAX_RATES or len(falls) > MAX_FALLS,
        }

    def _lead(self, series: Series, scope: _Scope, rates_tried: int) -> _Lead | None:
        if (onset := find_onset(series.counts)) is None:
            return None
        cells = [
            Cell(start, dimensions, tally)
            for start, end in ((scope.start, onset.since), (onset.since, scope.end))
            for dimensions, tally in self._falls.slices(series, start, end, scope.dimensions)
        ]
        return _Lead(series, onset, cells) if confirm_fall(onset, cells, rates_tried=rates_tried) else None

    def _confirmed(self, leads: list[_Lead], scope: _Scope, rates_tried: int) -> list[tuple[Series, Fall]]:
        """Those that are beyond chance even if the turns of a conversation tend to agree."""
        runs: dict[str, int] = {}
        for series, *_ in leads:
            runs[series.key[0]] = max(runs.get(series.key[0], 0), sum(total(series.counts.values())))
        outcomes = self._sample.outcomes(runs, {lead.series.key[1] for lead in leads}, *scope)
        effects = (design_effect(outcomes.get(lead.series.key, ())) for lead in leads)
        return [
            (series, fall)
            for (series, onset, cells), effect in zip(leads, effects, strict=True)
            if (fall := confirm_fall(onset, cells, rates_tried=rates_tried, design_effect=effect))
        ]

    def _item(self, series: Series, fall: Fall, scope: _Scope, misjudged: Mapping[str, int]) -> Document:
        agent, name, version = series.key
        reasons = self._falls.reasons(series, fall.since, scope.dimensions, MAX_REASONS)
        examples = self._examples(series, fall, scope, reasons[0][0] if reasons else None)
        judge = self._judge_change(series, fall, scope) if examples and examples[0].kind == Kind.JUDGE else None
        evaluator = {"judge_model": judge, "misjudged_anchors": misjudged.get(agent, 0)}
        return {
            "agent": series.agent,
            "name": name,
            "version": version,
            "since": timestamp(fall.since),
            "before": fall.before.rate,
            "after": fall.after.rate,
            "counts": {"before": rate_document(fall.before), "after": rate_document(fall.after)},
            "reasons": [{"reason": reason, "count": count} for reason, count in reasons],
            "suspects": [suspect._asdict() for suspect in fall.suspects],
            "evaluator": evaluator if any(evaluator.values()) else None,
            "examples": [{"trace_id": score.trace_id, "span_id": score.span_id} for score in examples],
        }

    def _examples(self, series: Series, fall: Fall, scope: _Scope, reason: str | None) -> list[RecordedScore]:
        """The newest fails with the main reason, in the strongest suspect if it has any."""
        _, name, version = series.key
        wanted = partial(
            FailureFilter, labels=[Label.FAIL.value], since=fall.since, agent=series.agent, name=name, version=version
        )
        for narrower in [*({suspect.dimension: suspect.value} for suspect in fall.suspects[:1]), {}]:
            dimensions = {**scope.dimensions, **narrower}
            if found := self._scores.failures(wanted(reason=reason, dimensions=dimensions), None, EXAMPLES):
                return found
        return []

    def _judge_change(self, series: Series, fall: Fall, scope: _Scope) -> Document | None:
        """A fall is dated to the hour, so the change may lie in the hour on either side of that time."""
        model, since = partial(self._falls.judge_model, series, dimensions=scope.dimensions), fall.since
        before = model(scope.start, since - HOUR) or model(scope.start, since)
        after = model(since, since + 2 * HOUR) or model(since, scope.end)
        return {"before": before, "after": after} if before and after and before != after else None
