"""`tool_policy`: did the agent keep to the rules on which tools it may call, when and how?"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from tracescore.common.options import Options
from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Label, Verdict
from tracescore.scorers.builtin.argument_limits import ArgumentLimit
from tracescore.scorers.builtin.call_checks import Finding, RequiresCheck, UserSaidCheck, check_arguments
from tracescore.scorers.builtin.prerequisites import Requirement
from tracescore.scorers.builtin.tools import Glob, Globs, ToolScorer, skip_if_unnamed
from tracescore.scorers.wording import counted, listed, tool_name


def _one_form(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """A mistake is told in terms of the form that was meant, and not once for each."""
    if isinstance(value, dict):
        return Requirement.model_validate(value)
    if not isinstance(value, str | Requirement) or not value:
        raise ValueError("expected a tool's name, or a mapping such as {tool: verify_identity}")
    return validate(value)


Requires = Annotated[Glob | Requirement, WrapValidator(_one_form)]


class Found(NamedTuple):
    """One finding, which any number of calls to one tool may share."""

    rule: int
    tool: str
    finding: Finding


class Rule(Options):
    """Either `allow` alone, or `tool` with `forbid`, `requires`, `user_said` or `arguments`."""

    tool: Globs = Field((), description="The tools that the rule is about.")
    forbid: bool = Field(False, description="They must not be called.")
    requires: Requires | None = Field(None, description="A tool that must have run, and ended without an error, first.")
    user_said: ArgumentLimit | None = Field(None, description="A limit on the user's latest message before the call.")
    arguments: dict[str, ArgumentLimit] = Field({}, description="Limits, by the argument's name.")
    allow: Globs | None = Field(None, description="The only tools that may be called.")
    reason: str | None = Field(None, min_length=1, max_length=200, description="The score's reason if this is broken.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        restricts = self.forbid or self.requires or self.user_said or self.arguments
        if self.allow is not None and (self.tool or restricts):
            raise ValueError("'allow' lists every tool that may be called; give it a rule of its own")
        if self.allow is None and not (self.tool and restricts):
            raise ValueError("give 'tool' with 'forbid: true', 'requires', 'user_said' or 'arguments'; or give 'allow'")
        return self

    def findings(self, run: Run) -> Iterator[tuple[int, ToolCall, Finding]]:
        """Each with its call, and that call's position from 1."""
        all_seen = run.gap("tool_calls") is None
        requires = RequiresCheck(run, self.requires) if self.requires and all_seen else None
        user_said = UserSaidCheck(run, self.user_said) if self.user_said else None
        for position, call in enumerate(run.tool_calls, 1):
            for finding in self._check(call, requires, user_said):
                reason = self.reason if finding.label is Label.FAIL else None
                yield position, call, finding._replace(reason=reason or finding.reason)
            if requires:
                requires.add(call)

    def _check(self, call: ToolCall, *checks: RequiresCheck | UserSaidCheck | None) -> Iterator[Finding]:
        if call.name and self.allow is not None and not is_one_of(call, self.allow):
            yield Finding(Label.FAIL, "is not on the allow-list", "tool_not_allowed", "allow")
        if not is_one_of(call, self.tool):
            return
        if self.forbid:
            yield Finding(Label.FAIL, "is forbidden", "forbidden_tool", "forbid")
        # A call that was denied, or waits for approval, is held to the rest if and when it runs.
        if call.ran is not False:
            for check in filter(None, checks):
                yield from check.check(call)
            yield from check_arguments(call, self.arguments)


class ToolPolicy(ToolScorer):
    """Fails a run that breaks a rule. An attempt counts, even if the call itself failed."""

    policy: tuple[Rule, ...] = Field(alias="rules", min_length=1)

    def score_calls(self, run: Run) -> Verdict:
        calls = run.tool_calls
        findings: dict[Found, list[int]] = {}
        for number, rule in enumerate(self.policy, 1):
            for position, call, finding in rule.findings(run):
                findings.setdefault(Found(number, call.name, finding), []).append(position)
        return (
            _verdict(Label.FAIL, findings)
            or skip_if_unnamed(calls)
            or _verdict(Label.SKIP, findings)
            or Verdict.passed(f"{counted(len(calls), 'tool call')} kept to {counted(len(self.policy), 'rule')}")
        )


def _verdict(label: Label, findings: dict[Found, list[int]]) -> Verdict | None:
    found = [each for each in findings if each.finding.label is label]
    if not found:
        return None
    phrases = (f"{tool_name(each.tool)} {each.finding.what} ({_place(each, findings[each])})" for each in found)
    first = found[0]
    details: dict[str, str | int] = {"call": findings[first][0], "rule": first.rule, "limit": first.finding.limit}
    if first.finding.allowed:
        details["allowed"] = first.finding.allowed
    return Verdict(label, listed(phrases, "; "), reason=first.finding.reason, details=details)


def _place(found: Found, positions: list[int]) -> str:
    return f"call{'s' if positions[1:] else ''} {listed(map(str, positions))}; rule {found.rule}"
