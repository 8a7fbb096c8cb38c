"""What the scorers of tool calls have in common."""

import json
from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated

from pydantic import BeforeValidator, Field

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.score import Label, Verdict
from tracescore.scorers.base import Scorer
from tracescore.scorers.wording import counted, skip_for

Glob = Annotated[str, Field(min_length=1)]
Globs = Annotated[
    tuple[Glob, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]
"""One tool name or a list of them, in which `*` and `?` are wildcards."""


class ToolScorer(Scorer):
    """Scores the calls that are there. If others may be missing, a verdict stands only if they could not change it."""

    def score(self, run: Run) -> Verdict:
        verdict = self.score_calls(run)
        gap = run.gap("tool_calls")
        return skip_for(gap) if gap and verdict.label is not self.certain_label else verdict

    @abstractmethod
    def score_calls(self, run: Run) -> Verdict: ...

    @property
    def certain_label(self) -> Label | None:
        """The label that rests only on calls which were seen."""
        return Label.FAIL


def call_key(call: ToolCall) -> tuple[str, str]:
    """Equal for calls to the same tool with the same arguments."""
    return call.name, json.dumps(call.arguments, sort_keys=True, default=repr)


def skip_if_unnamed(calls: Iterable[ToolCall]) -> Verdict | None:
    """A call without a name could be to any tool."""
    unnamed = sum(not call.name for call in calls)
    if not unnamed:
        return None
    return Verdict.skipped(f"no tool name was captured for {counted(unnamed, 'call')}", reason="no_tool_name")
