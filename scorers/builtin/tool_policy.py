"""`tool_policy`: did the agent keep to the rules on which tools it may call, when and how?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from tracescore.common.options import Options
from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Label, Verdict
from tracescore.scorers.builtin.argument_limits import ArgumentLimit, argument_at
from tracescore.scorers.builtin.prerequisites import Prerequisites
from tracescore.scorers.builtin.tools import Glob, Globs, ToolScorer, skip_if_unnamed
from tracescore.scorers.wording import counted, listed, tool_name


class Finding(NamedTuple):
    """A call that breaks a rule, or of which that cannot be told."""

    label: Label
    tool: str
    what: str
    reason: str


class Rule(Options):
    """Either `allow` alone, or `tool` with `forbid`, `requires` or `arguments`."""

    tool: Globs = Field((), description="The tools that the rule is about.")
    forbid: bool = Field(False, description="They must not be called.")
    requires: Glob | None = Field(None, description="A tool that must have run, and ended without an error, first.")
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

    def findings(self, calls: Sequence[ToolCall], *, all_seen: bool) -> Iterator[Finding]:
        prerequisites = Prerequisites()
        for call in calls:
            if call.name and self.allow is not None and not is_one_of(call, self.allow):
                yield self._breach(call, "is not on the allow-list", "tool_not_allowed")
            is_required = self.requires is not None and is_one_of(call, [self.requires])
            if is_one_of(call, self.tool):
                if self.forbid:
                    yield self._breach(call, "is forbidden", "forbidden_tool")
                # A call that was denied, or waits for approval, is held to the rest if and when it runs.
                if call.ran is not False:
                    if self.requires and not is_required and all_seen:
                        yield from self._check_prerequisite(call, prerequisites)
                    yield from self._check_arguments(call)
            if self.requires and (is_required or not call.name):
                prerequisites.add(call)

    def _check_prerequisite(self, call: ToolCall, prerequisites: Prerequisites) -> Iterator[Finding]:
        met = prerequisites.met_before(call)
        if met is None:
            what = f"follows a {self.requires} that is not known to have succeeded in time"
            yield Finding(Label.SKIP, call.name, what, "prerequisite_unknown")
        elif not met:
            yield self._breach(call, f"ran with no successful {self.requires} before it", "missing_prerequisite")

    def _check_arguments(self, call: ToolCall) -> Iterator[Finding]:
        if call.arguments is None:
            if self.arguments:
                yield Finding(Label.SKIP, call.name, "has arguments that were not captured", "no_arguments")
            return
        for path, limit in self.arguments.items():
            if not limit.allows(argument_at(call.arguments, path)):
                yield self._breach(call, f"broke the limit on argument '{path}'", "argument_limit")

    def _breach(self, call: ToolCall, what: str, reason: str) -> Finding:
        return Finding(Label.FAIL, call.name, what, self.reason or reason)


class ToolPolicy(ToolScorer):
    """Fails a run that breaks a rule. An attempt counts, even if the call itself failed."""

    policy: tuple[Rule, ...] = Field(alias="rules", min_length=1)

    def score_calls(self, run: Run) -> Verdict:
        calls, all_seen = run.tool_calls, run.gap("tool_calls") is None
        findings = Counter(finding for rule in self.policy for finding in rule.findings(calls, all_seen=all_seen))
        return (
            _verdict(Label.FAIL, findings)
            or skip_if_unnamed(calls)
            or _verdict(Label.SKIP, findings)
            or Verdict.passed(f"{counted(len(calls), 'tool call')} kept to {counted(len(self.policy), 'rule')}")
        )


def _verdict(label: Label, findings: Counter[Finding]) -> Verdict | None:
    found = [finding for finding in findings if finding.label is label]
    phrases = (f"{tool_name(each.tool)} {each.what} ({counted(findings[each], 'call')})" for each in found)
    return Verdict(label, listed(phrases, "; "), reason=found[0].reason) if found else None
