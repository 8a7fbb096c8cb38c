"""The parts of a run that a manifest reads, each with a test of whether a run has it."""

from collections.abc import Callable, Iterator
from functools import partial

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.scorers.builtin.tools import ToolScorer
from tracescore.scorers.declarative.scorer import Declarative
from tracescore.scorers.declarative.where import Where
from tracescore.scorers.expressions.expression import Expression
from tracescore.scorers.manifests.manifest import Manifest
from tracescore.scorers.manifests.measurement import Measurement

Has = Callable[[Run], bool | None]
"""None when the run gives no occasion for it, as for the arguments of tools that it never called."""


def _every_call(has: Callable[[ToolCall], object]) -> Has:
    return lambda run: all(map(has, run.tool_calls)) if run.tool_calls else None


_FIELDS: dict[str, Has] = {
    "input": lambda run: run.input is not None,
    "output": lambda run: None if run.outcome == "error" or run.paused else run.output is not None,
    "input_tokens": lambda run: run.input_tokens is not None,
    "output_tokens": lambda run: run.output_tokens is not None,
    "cost_usd": lambda run: run.cost_usd is not None,
    "estimated_cost_usd": lambda run: run.estimated_cost_usd is not None,
    "tool names": _every_call(lambda call: call.name),
    "tool arguments": _every_call(lambda call: call.arguments is not None),
    "tool results": _every_call(lambda call: call.result is not None or call.error or call.ran is False),
    "tool definitions": lambda run: bool(run.tool_definitions) if run.tool_calls else None,
}
_OF_CALLS = ("tool names", "tool arguments")


def fields_read(manifest: Manifest) -> dict[str, Has]:
    fields: dict[str, Has] = {}
    if selector := manifest.root:
        fields["the manifest's root"] = lambda run: run.root is not None and selector.matches(run.root)
    if manifest.scores_conversations or manifest.conversation.attribute:
        fields["conversation id"] = lambda run: run.conversation_id is not None
    for measurement in manifest.measurements:
        fields |= {name: _FIELDS[name] for name in _names(measurement) if name in _FIELDS}
        if isinstance(scorer := measurement.scorer, Declarative):
            for check in scorer.checks:
                for key in filter(None, (check.attribute, check.numerator, check.denominator)):
                    fields[f"{key} for {check.name}"] = partial(_has_attribute, check.where or scorer.where, key)
    return fields


def _names(measurement: Measurement) -> Iterator[str]:
    scorer = measurement.scorer
    if measurement.judge:
        yield from ("input", "output", *_OF_CALLS, "tool results")
        yield from (need.replace("_", " ") for need in measurement.judge.all_needs)
    elif isinstance(scorer, ToolScorer):
        yield from _OF_CALLS
    elif isinstance(scorer, Declarative):
        for field in (field for check in scorer.checks if check.expr for field in Expression.of(check.expr).fields):
            yield from _OF_CALLS if field == "tool_calls" else (field,)


def _has_attribute(where: Where, key: str, run: Run) -> bool | None:
    spans = where.select(run)
    return any(key in span for span in spans) if spans else None
