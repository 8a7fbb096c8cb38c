"""Judges with built-in rubrics.

A released rubric is never edited, since scores would move under an unchanged manifest. A new wording is a new file
in `rubrics/`, which users choose with `rubric_version`.
"""

from functools import cache
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.judge.needs import Need
from tracescore.scorers.judge.scorer import Judge


class BuiltInJudge(Judge):
    rubric_name: ClassVar[str]
    always_needs: ClassVar[tuple[Need, ...]]

    rubric_version: Literal[1] = Field(1, description="The wording of the built-in rubric.")

    @property
    def rubric_text(self) -> str:
        return _read_rubric(f"{self.rubric_name}.v{self.rubric_version}.txt")

    @property
    def all_needs(self) -> tuple[Need, ...]:
        return (*self.always_needs, *self.needs)


class TaskAdherence(BuiltInJudge):
    """Did the agent do what was asked, within its instructions, and nothing else?"""

    rubric_name = "task_adherence"
    always_needs = ("request", "answer", "tool_arguments")


class ToolInputAccuracy(BuiltInJudge):
    """Does every argument fit the tool's definition, and follow from the request or an earlier result?"""

    rubric_name = "tool_input_accuracy"
    always_needs = ("tool_calls", "request", "tool_arguments", "tool_definitions")


class Groundedness(BuiltInJudge):
    """Do the tool results support the answer?"""

    rubric_name = "groundedness"
    always_needs = ("tool_calls", "answer", "tool_results")


class Resolution(BuiltInJudge):
    """Did the user get what they came for? It is meant for `scope: conversation`."""

    rubric_name = "resolution"
    always_needs = ("request", "messages")

    def skip_early(self, run: Run) -> Verdict | None:
        if run.paused:
            return Verdict.skipped("the agent waits for a person, so the outcome is still open", reason="paused")
        return super().skip_early(run)


@cache
def _read_rubric(name: str) -> str:
    return (Path(__file__).with_name("rubrics") / name).read_text(encoding="utf-8")
