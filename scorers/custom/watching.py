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
)
"""These can be partial and still look whole. The others are None when they are not whole."""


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
    # What is absent altogether is plain to see, but for a list of tool calls that is empty.
    shown = (fact for fact in _PARTIAL_FACTS if fact in read and (fact == "tool_calls" or getattr(run, fact)))
    return next(filter(None, map(run.gap, shown)), None)
