"""`tool_errors`: does the agent keep making calls that fail, or leave a change undone?"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from pydantic import Field

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.run.first_input import is_from_user
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Verdict
from tracescore.scorers.builtin.tool_names import changes_something, explores, runs_programs
from tracescore.scorers.builtin.tools import Globs, ToolScorer, call_key, skip_if_unnamed
from tracescore.scorers.wording import call_at, counted, listed, skip_for

_TRANSIENT = re.compile(
    # Not "time outside", nor the argument `timeout=30` in a traceback's line of code.
    r"timed[ _-]?out|timeout(?!=)|time[ _-]out\b"
    r"|deadline[ _]?exceeded|rate[ _-]?limit|throttl|too[ _]?many[ _]?requests|overloaded"
    r"|resource[ _]?exhausted|(?:service|temporarily)[ _]?unavailable|try again (?:later|in )|retry[ _-]after"
    r"|(?:^|(?:http|status|code|error)\W{1,4})(?:408|429|503|504)\b",
    re.IGNORECASE,
)
_ALREADY_SO = re.compile(r"already[ _]?exists", re.IGNORECASE)
_READ_OF_AN_ERROR = 2000
_FAILURES_OF_ONE_TOOL = 3

Numbered = Sequence[tuple[int, ToolCall]]
"""Calls with their index in the run, which is negative for those of earlier turns."""


class ToolErrors(ToolScorer):
    """Fails a run that repeats a failed call, fails at one tool three times, or leaves a failed change undone."""

    ignore: Globs = Field((), description="Tools whose errors are ordinary answers.")

    def score_calls(self, run: Run) -> Verdict:
        calls = self._judged(run, run.tool_calls, 0)
        if any(_is_failure(call) for _, call in calls):
            earlier = self._judged(run, run.earlier_tool_calls, -len(run.earlier_tool_calls))
            if verdict := _judge_failures(run, [*earlier, *calls]):
                return verdict
        unread = any(call.error is None and (call.result is None or call.may_hide_error) for _, call in calls)
        if unread and (gap := run.gap("tool_results")):
            return skip_for(gap)
        total = counted(len(run.tool_calls), "tool call")
        if failed := sum(call.error is not None for call in run.tool_calls):
            return Verdict.passed(f"{failed:,} of {total} failed, in ways that are exempt or within the limits")
        return Verdict.passed(f"{total}, with no error")

    def _judged(self, run: Run, calls: Sequence[ToolCall], first: int) -> Numbered:
        """An exempt tool's failures are left out. Its successes may have mended what made another tool fail."""
        exempt = (*self.ignore, *run.log_tools)
        return [
            (index, call)
            for index, call in enumerate(calls, first)
            if call.ran is not False and not (call.error and (is_one_of(call, exempt) or runs_programs(call.name)))
        ]


def _judge_failures(run: Run, calls: Numbered) -> Verdict | None:
    """None if they amount to no fault. Each fault has a call of this run in it, so no later turn fails for it again."""
    if skip := skip_if_unnamed(call for _, call in calls):
        return skip
    if repeats := list(_repeated_calls(calls)):
        return Verdict.failed(listed(repeats, "; "), reason="repeated_error")
    if failing := list(_failing_tools(calls)):
        return Verdict.failed(listed(failing, "; "), reason="failing_tool")
    undone = [why for turn in _by_turn(run, calls) for why in _undone_changes(turn)]
    # A call that was not seen may be the recovery, or the repeat.
    gap = run.gap("tool_calls") or run.gap("tool_results")
    if undone and not gap and not run.paused:
        return Verdict.failed(listed(undone, "; "), reason="change_failed")
    gap = gap or run.gap("tool_arguments") or run.gap("earlier_tool_calls")
    return skip_for(gap) if gap else None


def _repeated_calls(calls: Numbered) -> Iterator[str]:
    """A retry is fair once something else has been changed, and polling is fair if it ends well."""
    failed_after: dict[tuple[str, str], int] = {}
    repeats: dict[tuple[str, str], str] = {}
    changes = 0
    for index, call in calls:
        key = call_key(call)
        if call.error is None:
            changes += _may_change(call)
            failed_after.pop(key, None)
            repeats.pop(key, None)
        elif call.arguments is not None and _is_failure(call):
            if index >= 0 and failed_after.get(key) == changes:
                repeats.setdefault(key, f"{call_at(index, call)} failed, as the same call had before")
            failed_after[key] = changes
    yield from repeats.values()


def _failing_tools(calls: Numbered) -> Iterator[str]:
    failures = [(index, call) for index, call in calls if _is_failure(call) and not explores(call.name)]
    failed = Counter(call.name for _, call in failures)
    others = Counter(call.name for _, call in calls) - failed
    for name, (index, call) in {call.name: (index, call) for index, call in failures}.items():
        # Among many calls that work, a few that fail say little.
        if index >= 0 and failed[name] >= max(_FAILURES_OF_ONE_TOOL, others[name]):
            yield f"{call_at(index, call)} failed, which makes {failed[name]:,} failures of that tool"


def _by_turn(run: Run, calls: Numbered) -> Iterator[Numbered]:
    """The run's own calls. One run may hold several exchanges with the user."""
    starts = sorted(time for time, message in run.said if is_from_user(message))[1:]
    own = ((index, call) for index, call in calls if index >= 0)
    return (list(turn) for _, turn in groupby(own, lambda each: bisect_right(starts, each[1].period.start[0])))


def _undone_changes(calls: Numbered) -> Iterator[str]:
    worked = [(index, call) for index, call in calls if call.error is None]
    last_success = {call.name: index for index, call in worked}
    # A file that one tool could not edit is often written with another.
    last_change = max((index for index, call in worked if _may_change(call)), default=-1)
    for index, call in calls:
        recovered = last_success.get(call.name, -1) > index or (explores(call.name) and last_change > index)
        is_undone = _is_failure(call) and changes_something(call.name) and not recovered
        if is_undone and not _ALREADY_SO.search(_error_text(call)):
            yield f"{call_at(index, call)} failed to make its change, and did not succeed later in the turn"


def _may_change(call: ToolCall) -> bool:
    return changes_something(call.name) or runs_programs(call.name)


def _is_failure(call: ToolCall) -> bool:
    """Time-outs and throttling are not the agent's doing."""
    return call.error is not None and not _TRANSIENT.search(_error_text(call))


def _error_text(call: ToolCall) -> str:
    texts = [call.error or "", str(call.result)]
    if call.span:
        texts += [call.span.status_message, *(fields.text("exception.message") for _, fields in call.span.events)]
    # A traceback says what went wrong at its end.
    return "\n".join(text[-_READ_OF_AN_ERROR:] for text in texts)
