"""What the scorers of tool calls have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated

from pydantic import BeforeValidator, Field

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.core.selector import name_matches
from tracescore.scorers.base import Scorer
from tracescore.scorers.wording import counted

Glob = Annotated[str, Field(min_length=1)]
Globs = Annotated[
    tuple[Glob, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]
"""One tool name or a list of them, in which `*` and `?` are wildcards."""


class ToolScorer(Scorer):
    needs_every_call = True

    def score(self, run: Run) -> Verdict:
        if run.tool_calls_missing:
            return Verdict.skipped("the run's tool calls were not captured", reason="tool_calls_missing")
        return self.score_calls(run)

    @abstractmethod
    def score_calls(self, run: Run) -> Verdict:
        """Only for a run whose tool calls were captured, though it may have made none."""


def is_one_of(call: ToolCall, globs: Iterable[str]) -> bool:
    return bool(call.name) and any(name_matches(call.name, glob) for glob in globs)


def skip_if_unnamed(calls: Iterable[ToolCall]) -> Verdict | None:
    """A call without a name could be to any tool."""
    unnamed = sum(not call.name for call in calls)
    if not unnamed:
        return None
    return Verdict.skipped(f"no tool name was captured for {counted(unnamed, 'call')}", reason="no_tool_name")
