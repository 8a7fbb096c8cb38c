"""What each part of a `tool_policy` rule says of one call."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tracescore.common.lazy import lazy
from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.run.first_input import is_from_user
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Label
from tracescore.scorers.builtin.argument_limits import ArgumentLimit, argument_at
from tracescore.scorers.builtin.prerequisites import Prerequisites, Requirement


class Finding(NamedTuple):
    """How a call breaks a rule, or why that cannot be told. It never quotes a value."""

    label: Label
    what: str
    reason: str
    limit: str
    """The part of the rule, as in `arguments.amount`."""
    allowed: str = ""
    """What a broken limit on an argument allows, as in `max: 10`."""


def check_arguments(call: ToolCall, limits: Mapping[str, ArgumentLimit]) -> Iterator[Finding]:
    if call.arguments is None:
        if limits:
            yield Finding(Label.SKIP, "has arguments that were not captured", "no_arguments", "arguments")
        return
    for path, limit in limits.items():
        if not limit.allows(argument_at(call.arguments, path)):
            what = f"broke the limit on argument '{path}'"
            yield Finding(Label.FAIL, what, "argument_limit", f"arguments.{path}", limit.describe())


class RequiresCheck:
    """Give it each of the run's calls in order. Earlier turns are read only if the run itself does not settle it."""

    def __init__(self, run: Run, requires: str | Requirement) -> None:
        self._run, self._is_bare_name = run, isinstance(requires, str)
        self._requirement = Requirement(tool=(requires,), within="run") if isinstance(requires, str) else requires
        self._tool = " or ".join(self._requirement.tool)
        self._own = Prerequisites(self._requirement)

    def add(self, call: ToolCall) -> None:
        self._own.add(call)

    def check(self, call: ToolCall) -> Iterator[Finding]:
        if is_one_of(call, self._requirement.tool) or (own := self._own.met_before(call)):
            return
        within_run = self._requirement.within == "run"
        earlier = self._before_pause if within_run else self._earlier
        if met := earlier.met_before(call):
            return
        if own is None or met is None:
            what = f"follows a {self._tool} that is not known to have {self._needed} in time"
            yield Finding(Label.SKIP, what, "prerequisite_unknown", "requires")
        elif gap := self._run.past.pause_gap if within_run else self._run.gap("earlier_tool_calls"):
            what = f"may follow a {self._tool} that is out of sight: {gap.why}; to fix: {gap.remedy}"
            yield Finding(Label.SKIP, what, gap.reason, "requires")
        elif self._is_bare_name and self._earlier.met_before(call) is not False:
            what = (
                f"follows a {self._tool} only in an earlier turn; choose `requires: {{tool: {self._tool}}}` to count "
                "that, or add `within: run` there not to"
            )
            yield Finding(Label.SKIP, what, "prerequisite_in_earlier_turn", "requires")
        else:
            # The call that came nearest says most.
            parts = [self._own.unmet_part(call), earlier.unmet_part(call)]
            yield self._breach(min(parts, key=lambda part: ("result", "same", "tool").index(part.partition(".")[0])))

    def _breach(self, part: str) -> Finding:
        what, limit = f"ran with no successful {self._tool} before it", f"requires.{part}"
        if part == "tool":
            limit = "requires"
        elif part == "same":
            what += " with the same " + " and ".join(f"'{path}'" for path in self._requirement.same)
        else:
            what += f" whose result kept the limit on '{part.partition('.')[2]}'"
        return Finding(Label.FAIL, what, "missing_prerequisite", limit)

    @property
    def _needed(self) -> str:
        return "met the rule" if self._requirement.result or self._requirement.same else "succeeded"

    @lazy
    def _earlier(self) -> Prerequisites:
        return self._among(self._run.earlier_tool_calls)

    @lazy
    def _before_pause(self) -> Prerequisites:
        return self._among(self._run.past.calls_before_pause if self._run.resumes else [])

    def _among(self, calls: list[ToolCall]) -> Prerequisites:
        found = Prerequisites(self._requirement)
        # A long conversation has many calls to few tools.
        by_name = {(call.name, call.alias): call for call in calls}
        relevant = {name for (name, _), call in by_name.items() if self._requirement.may_be_met_by(call)}
        for call in calls:
            if call.name in relevant:
                found.add(call, from_earlier_run=True)
        return found


class UserSaidCheck:
    """Holds the user's latest message before a call to a limit. Each message is tried once."""

    def __init__(self, run: Run, limit: ArgumentLimit) -> None:
        self._run, self._limit = run, limit
        self._allowed: dict[int, bool | None] = {}

    def check(self, call: ToolCall) -> Iterator[Finding]:
        number = bisect_right(self._spoken, call.period.start[0], key=lambda each: each[0])
        if number not in self._allowed:
            words = self._spoken[number - 1][1] if number else self._words_before_the_run()
            unknown = words is None or self._run.gap("spans")
            self._allowed[number] = None if unknown else self._limit.allows((words or "").strip())
        if self._allowed[number] is None:
            yield Finding(Label.SKIP, "follows a message of the user that was not captured", "no_request", "user_said")
        elif not self._allowed[number]:
            what = "ran although the user's latest message broke the limit in 'user_said'"
            yield Finding(Label.FAIL, what, "user_did_not_say", "user_said")

    @lazy
    def _spoken(self) -> list[tuple[int, str | None]]:
        spoken = ((time, message.text) for time, message in self._run.said if is_from_user(message))
        return sorted(spoken, key=lambda each: each[0])

    def _words_before_the_run(self) -> str | None:
        """Those that a run which resumes another acts on."""
        if not self._run.resumes or self._run.past.pause_gap:
            return None
        return next((message.text for message in reversed(self._run.history) if is_from_user(message)), None)
