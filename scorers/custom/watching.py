"""Holding users' scorers to the rule that a pass needs whole facts, without their having to know it."""

from collections.abc import Set

from tracescore.core.run import Fact, Gap, Run

_PARTIAL_FACTS: tuple[Fact, ...] = (
    "tool_calls",
    "model_calls",
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "estimated_cost_usd",
    "outcome",
    "input",
    "output",
    "spans",
    "messages",
    "history",
    "earlier_tool_calls",
)
"""The attributes of a run that can be partial and still look whole."""


def watched(run: Run, read: set[str]) -> Run:
    """The same run, which adds to `read` the name of each attribute that is read from it."""

    class WatchedRun(Run):
        def __getattribute__(self, name: str) -> object:
            read.add(name)
            return getattr(run, name)

    return object.__new__(WatchedRun)


def overlooked_gap(run: Run, read: Set[str]) -> Gap | None:
    """A gap in a fact that a scorer read. One that asks about gaps itself is trusted to have weighed them."""
    if not read.isdisjoint(("gap", "gaps")):
        return None
    shown = (fact for fact in _PARTIAL_FACTS if fact in read and not _is_plainly_absent(run, fact))
    return next(filter(None, map(run.gap, shown)), None)


def _is_plainly_absent(run: Run, fact: Fact) -> bool:
    """Every agent calls a model, but a run without tool calls looks like any other."""
    return not run.model_calls if fact == "model_calls" else getattr(run, fact) is None
