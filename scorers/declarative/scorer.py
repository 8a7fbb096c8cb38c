"""Running a measurement's checks on a run."""

from collections import Counter
from functools import partial
from typing import Self

from pydantic import Field, model_validator

from tracescore.common.numbers import as_number
from tracescore.core.otlp.span import Span
from tracescore.core.run import Run
from tracescore.core.score import Label, Verdict
from tracescore.scorers.base import Lane, Scorer
from tracescore.scorers.declarative.check import Check
from tracescore.scorers.declarative.where import ROOT, Where
from tracescore.scorers.expressions.expression import Expression, Undecided
from tracescore.scorers.wording import counted

_RUN_TOTALS = {
    "gen_ai.usage.input_tokens": "input_tokens",
    "gen_ai.usage.output_tokens": "output_tokens",
    "fullsend.cost_usd": "cost_usd",
}
_FROM_EVERY_SPAN = {*_RUN_TOTALS.values(), "model_calls", "tool_calls", "outcome", "output"}
_INCOMPLETE = Verdict.skipped("some spans never arrived", reason="incomplete")


class Declarative(Scorer):
    """Checks on span attributes, and CEL expressions on the run. The value is the share that passed."""

    where: Where = Field(
        Where.model_validate({"span": ROOT}), description="The spans that asserts are about; the root by default."
    )
    checks: tuple[Check, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _checks_make_sense(self) -> Self:
        [(name, uses)] = Counter(check.name for check in self.checks).most_common(1)
        if uses > 1:
            raise ValueError(f"{uses} checks are named '{name}'; give each its own name")
        for check in self.checks:
            where = check.where or self.where
            if check.counts_spans and (where.is_root or where.match in ("first", "last")):
                raise ValueError(f"check '{check.name}' counts spans, so it needs a 'where' that can match many")
        return self

    @property
    def lane(self) -> Lane:
        bounded = all(Expression.of(check.expr).bounded for check in self.checks if check.expr)
        return Lane.INLINE if bounded else Lane.ISOLATED

    def score(self, run: Run) -> Verdict:
        results = {check.name: _run_check(check, check.where or self.where, run) for check in self.checks}
        explanation = ", ".join(
            f"{name}={result.label}" + (f" ({result.explanation})" if result.explanation else "")
            for name, result in results.items()
        )
        passed, failed, skipped = (
            [name for name, result in results.items() if result.label is label]
            for label in (Label.PASS, Label.FAIL, Label.SKIP)
        )
        if failed:
            return Verdict.failed(explanation, value=len(passed) / len(results), reason=failed[0])
        if skipped:
            return Verdict.skipped(explanation, reason=results[skipped[0]].reason)
        return Verdict.passed(explanation)


def _run_check(check: Check, where: Where, run: Run) -> Verdict:
    if check.expr:
        verdict = _evaluate(Expression.of(check.expr), run)
    else:
        verdict = (_count if check.counts_spans else _assert)(check, where, run)
    if verdict.label is Label.PASS and run.incomplete and _rests_on_every_span(check, where, run):
        return _INCOMPLETE
    return verdict


def _evaluate(expression: Expression, run: Run) -> Verdict:
    result = expression.evaluate(run)
    if isinstance(result, Undecided):
        return Verdict.skipped(result.why, reason=result.reason)
    return Verdict.passed() if result else Verdict.failed("")


def _count(check: Check, where: Where, run: Run) -> Verdict:
    if where.is_about_tools and run.tool_calls_missing:
        return Verdict.skipped("the run's tool calls were not captured", reason="tool_calls_missing")
    count = len(where.select(run))
    if check.in_range(count):
        return Verdict.passed()
    return Verdict.failed(f"a count of {counted(count, 'span')} {check.complaint}")


def _assert(check: Check, where: Where, run: Run) -> Verdict:
    spans = where.select(run)
    if not spans:
        return (Verdict.failed if check.kind == "exists" else Verdict.skipped)("no span matches", reason="no_span")
    tally = Counter(check.holds(partial(_read, run, span)) for span in spans)
    if tally[True] >= (1 if where.match == "any" else len(spans)):
        return Verdict.passed()
    if tally[False] >= (len(spans) if where.match == "any" else 1):
        share = f" on {tally[False]:,} of {len(spans):,} spans" if len(spans) > 1 else ""
        return Verdict.failed(f"{check.operand} {check.complaint}{share}")
    problem = "lacks an operand or divides by zero" if check.denominator else "is absent or of another type"
    return Verdict.skipped(f"{check.operand} {problem}", reason="missing_data")


def _read(run: Run, span: Span, key: str) -> object:
    return getattr(run, _RUN_TOTALS[key]) if span is run.root and _is_summed(span, key) else span.get(key)


def _is_summed(root: Span, key: str | None) -> bool:
    return key is not None and key in _RUN_TOTALS and as_number(root.get(key)) is None


def _rests_on_every_span(check: Check, where: Where, run: Run) -> bool:
    """Whether a span that never arrived could have turned the check's pass into a fail."""
    if check.expr:
        return not _FROM_EVERY_SPAN.isdisjoint(Expression.of(check.expr).fields)
    if where.is_root and run.root:
        return any(_is_summed(run.root, key) for key in (check.attribute, check.numerator, check.denominator))
    return check.kind == "count_lte" if check.counts_spans else where.match != "any"
