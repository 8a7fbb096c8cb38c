"""`tool_policy`: did the agent keep to the rules on which tools it may call, when and how?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from tracescore.common.options import Options
from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.builtin.argument_limits import ArgumentLimit, argument_at
from tracescore.scorers.builtin.tools import Glob, Globs, ToolScorer, is_one_of, skip_if_unnamed
from tracescore.scorers.wording import counted, listed, tool_name


class Breach(NamedTuple):
    tool: str
    what: str
    reason: str


class Rule(Options):
    """Either `allow` alone, or `tool` with `forbid`, `requires` or `arguments`."""

    tool: Globs = Field((), description="The tools that the rule is about.")
    forbid: bool = Field(False, description="They must not be called.")
    requires: Glob | None = Field(None, description="A tool that must be called earlier, with no recorded error.")
    arguments: dict[str, ArgumentLimit] = Field({}, description="Limits, by the argument's name.")
    allow: Globs | None = Field(None, description="The only tools that may be called.")
    reason: str | None = Field(None, min_length=1, max_length=200, description="The score's reason if this is broken.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        restricts = self.forbid or self.requires or self.arguments
        if self.allow is not None and (self.tool or restricts):
            raise ValueError("'allow' lists every tool that may be called; give it a rule of its own")
        if self.allow is None and not (self.tool and restricts):
            raise ValueError("give 'tool' with 'forbid: true', 'requires' or 'arguments'; or give 'allow'")
        return self

    def breaches(self, calls: Sequence[ToolCall]) -> Iterator[Breach]:
        prepared = self.requires is None
        for call in calls:
            if call.name and self.allow is not None and not is_one_of(call, self.allow):
                yield Breach(call.name, "is not on the allow-list", "tool_not_allowed")
            is_required = self.requires is not None and is_one_of(call, [self.requires])
            if is_one_of(call, self.tool):
                yield from self._breaches_by(call, prepared or is_required)
            # A call without a name may have been the required one.
            if call.error is None and (is_required or not call.name):
                prepared = True

    def lacks_arguments(self, call: ToolCall) -> bool:
        return bool(self.arguments) and call.arguments is None and is_one_of(call, self.tool)

    def _breaches_by(self, call: ToolCall, prepared: bool) -> Iterator[Breach]:
        if self.forbid:
            yield Breach(call.name, "is forbidden", "forbidden_tool")
        if not prepared:
            yield Breach(call.name, f"ran with no successful {self.requires} before it", "missing_prerequisite")
        for path, limit in self.arguments.items():
            if call.arguments is not None and not limit.allows(argument_at(call.arguments, path)):
                yield Breach(call.name, f"broke the limit on argument '{path}'", "argument_limit")


class ToolPolicy(ToolScorer):
    """Fails a run that breaks a rule. An attempt counts, even if the call itself failed."""

    policy: tuple[Rule, ...] = Field(alias="rules", min_length=1)

    def score_calls(self, run: Run) -> Verdict:
        calls = run.tool_calls
        breaches = Counter(
            breach._replace(reason=rule.reason or breach.reason)
            for rule in self.policy
            for breach in rule.breaches(calls)
        )
        if breaches:
            found = (f"{tool_name(each.tool)} {each.what} ({counted(n, 'call')})" for each, n in breaches.items())
            return Verdict.failed(listed(found, "; "), reason=next(iter(breaches)).reason)
        if skip := skip_if_unnamed(calls):
            return skip
        if unknown := [tool_name(call.name) for rule in self.policy for call in calls if rule.lacks_arguments(call)]:
            return Verdict.skipped(f"the arguments of {listed(unknown)} were not captured", reason="no_arguments")
        return Verdict.passed(f"{counted(len(calls), 'tool call')} kept to {counted(len(self.policy), 'rule')}")
