"""Whether a call was preceded by another that it depends on."""

import json
from collections import defaultdict
from collections.abc import Hashable
from typing import Literal

from pydantic import Field

from tracescore.common.options import Options
from tracescore.core.calls import NO_END, Moment, Period, ToolCall
from tracescore.core.run.tool_calls import is_one_of
from tracescore.scorers.builtin.argument_limits import ArgumentLimit, argument_at
from tracescore.scorers.builtin.tools import Globs


class Requirement(Options):
    """A call that must have run, and ended without an error, before the guarded one began."""

    tool: Globs = Field(min_length=1, description="The tool; any one of several will do.")
    result: dict[str, ArgumentLimit] = Field({}, description="Limits on its result, by a field of that JSON.")
    same: Globs = Field((), description="Arguments that both calls must have, with equal values.")
    within: Literal["conversation", "run"] = Field(
        "conversation", description="How far back to look. A paused run and its resumption are one run."
    )

    def may_be_met_by(self, call: ToolCall) -> bool:
        """A call without a name may have been to the required tool."""
        return not call.name or is_one_of(call, self.tool)

    def broken_result_limit(self, call: ToolCall) -> str | None:
        data = call.data if self.result else None
        for path, limit in self.result.items():
            value = argument_at(data, path) if isinstance(data, dict) else None
            # Every item of an empty list keeps any limit, which is no evidence of anything.
            if not limit.allows(None if value == [] else value):
                return path
        return None

    def shared_values(self, call: ToolCall) -> Hashable:
        """None if one of the `same` arguments is absent."""
        values = [argument_at(call.arguments or {}, path) for path in self.same]
        return None if None in values else tuple(map(_comparable, values))


def _comparable(value: object) -> str:
    """An id is the same whether a tool takes it as 42 or as "42"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


class _EarliestEnds:
    """Of calls that surely count, and of those that may."""

    def __init__(self) -> None:
        self._surely: Moment = (NO_END + 1, 0)
        self._maybe: Moment = (NO_END + 1, 0)

    def add(self, period: Period, *, sure: bool) -> None:
        if sure:
            self._surely = min(self._surely, period.end)
        self._maybe = min(self._maybe, period.earliest_end)

    def before(self, call: ToolCall) -> bool | None:
        period = call.period
        if self._surely <= period.start:
            return True
        return None if self._maybe <= period.latest_start else False


class Prerequisites:
    """The calls so far that meet a requirement, or may. Adding one and asking of one take constant time."""

    def __init__(self, requirement: Requirement) -> None:
        self._requirement = requirement
        self._succeeded, self._with_result, self._arguments_unknown = (_EarliestEnds() for _ in range(3))
        self._by_values: defaultdict[Hashable, _EarliestEnds] = defaultdict(_EarliestEnds)
        self._broken_limits: dict[Hashable, str] = {}

    def add(self, call: ToolCall, *, from_earlier_run: bool = False) -> None:
        requirement = self._requirement
        if not requirement.may_be_met_by(call) or call.succeeded is False:
            return
        # Turns can overlap. Their clocks can differ too, so an earlier turn's call never surely comes too late.
        period = Period((0, 0), call.period.end) if from_earlier_run else call.period
        sure = bool(call.succeeded and call.name)
        self._succeeded.add(period, sure=sure)
        values = requirement.shared_values(call)
        if requirement.result and (call.result is None or call.may_hide_error):
            sure = False
        elif broken := requirement.broken_result_limit(call):
            self._broken_limits[values] = broken
            return
        self._with_result.add(period, sure=sure)
        if values is not None:
            self._by_values[values].add(period, sure=sure)
        elif call.arguments is None:
            self._arguments_unknown.add(period, sure=False)

    def met_before(self, call: ToolCall) -> bool | None:
        """None when that is unknown."""
        if self._requirement.same and call.arguments is None:
            return False if self._with_result.before(call) is False else None
        if (values := self._requirement.shared_values(call)) is None:
            return False
        met = self._by_values[values].before(call)
        return self._arguments_unknown.before(call) if met is False else met

    def unmet_part(self, call: ToolCall) -> str:
        """For a call before which the requirement was not met: `tool`, `same` or `result.FIELD`."""
        if self._succeeded.before(call) is False:
            return "tool"
        if broken := self._broken_limits.get(self._requirement.shared_values(call)):
            return f"result.{broken}"
        return "same" if self._requirement.same else "tool"
