"""`trajectory`: did the agent call the tools that it was expected to?"""

from collections.abc import Sequence
from itertools import islice
from typing import Literal, Self

from pydantic import Field, model_validator

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Label, Verdict
from tracescore.scorers.builtin.tools import Glob, Globs, ToolScorer, skip_if_unnamed
from tracescore.scorers.wording import counted, listed, skip_for, tool_name


class Trajectory(ToolScorer):
    """Compares the names of the run's tool calls with a list. A failed call counts, and a denied one does not."""

    expected: tuple[Glob, ...] = Field(max_length=200, description="Tool names; each needs a call of its own.")
    mode: Literal["exact", "in_order", "any_order"] = Field(
        "in_order", description="`exact` allows no other call. The others do."
    )
    ignore: Globs = Field((), description="Tools to leave out before comparing.")

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.expected and self.mode != "exact":
            raise ValueError("an empty 'expected' passes every run; to expect no calls, add 'mode: exact'")
        return self

    @property
    def certain_label(self) -> Label | None:
        return None if self.mode == "exact" else Label.PASS

    def score_calls(self, run: Run) -> Verdict:
        before_pause = run.past.calls_before_pause if run.resumes else []
        verdict = self._compare([*before_pause, *run.tool_calls])
        if any(call.ran is None for call in before_pause):
            without = self._compare([*(call for call in before_pause if call.ran), *run.tool_calls])
            if without.label is not verdict.label:
                return Verdict.skipped("a call from before the pause may have been denied", reason="partial_history")
        if verdict.label is self.certain_label:
            return verdict
        if run.paused:
            return Verdict.skipped("the run waits for a person, and is compared when it resumes", reason="paused")
        return skip_for(gap) if (gap := run.past.pause_gap) else verdict

    def _compare(self, asked: Sequence[ToolCall]) -> Verdict:
        calls = [call for call in asked if call.ran is not False and not is_one_of(call, self.ignore)]
        compare = {"exact": _exact, "in_order": _in_order, "any_order": _any_order}[self.mode]
        if miss := compare(self.expected, calls):
            return skip_if_unnamed(calls) or Verdict.failed(miss, reason="wrong_trajectory")
        return Verdict.passed(f"found {counted(len(self.expected), 'expected call')} among {len(calls):,}")


def _exact(expected: Sequence[str], calls: Sequence[ToolCall]) -> str | None:
    for step, (glob, call) in enumerate(zip(expected, calls, strict=False), 1):
        if not is_one_of(call, [glob]):
            return f"call {step} is to {tool_name(call.name)}, where {glob} was expected"
    if len(calls) < len(expected):
        return f"the run ended after {counted(len(calls), 'call')}, before {expected[len(calls)]}"
    extra = [tool_name(call.name) for call in calls[len(expected) :]]
    return f"{counted(len(extra), 'call')} too many, to {listed(extra)}" if extra else None


def _in_order(expected: Sequence[str], calls: Sequence[ToolCall]) -> str | None:
    remaining = iter(calls)
    for step, glob in enumerate(expected):
        if not any(is_one_of(call, [glob]) for call in remaining):
            return f"no call to {glob}" + (f" after {expected[step - 1]}" if step else "")
    return None


def _any_order(expected: Sequence[str], calls: Sequence[ToolCall]) -> str | None:
    """A bipartite matching, since `get_*` must not take the only call that `get_status` could have."""
    candidates = {
        glob: list(islice((index for index, call in enumerate(calls) if is_one_of(call, [glob])), len(expected)))
        for glob in set(expected)
    }
    taken_by: dict[int, str] = {}

    def place(glob: str, tried: set[int]) -> bool:
        for index in sorted(candidates[glob], key=taken_by.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in taken_by or place(taken_by[index], tried):
                    taken_by[index] = glob
                    return True
        return False

    missing = [glob for glob in expected if not place(glob, set())]
    return f"too few calls to {listed(missing)}" if missing else None
