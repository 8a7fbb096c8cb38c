"""`tool_arguments`: did the model give each tool the arguments that its JSON Schema asks for?"""

import json
from collections import Counter
from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run
from tracescore.core.run.tool_calls import is_one_of
from tracescore.core.score import Label, Verdict
from tracescore.core.selector import name_matches
from tracescore.scorers.base import Lane
from tracescore.scorers.builtin.argument_schemas import ArgumentSchema, UnusableSchema
from tracescore.scorers.builtin.tools import Glob, Globs, ToolScorer
from tracescore.scorers.wording import counted, listed, tool_name

Captured = dict[str, dict[str, dict[str, Any]]]
"""Each tool's distinct schemas, keyed by their JSON."""


def _valid(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    ArgumentSchema(schema, check_patterns=True)
    return schema


class ToolArguments(ToolScorer):
    """Fails a run in which a call's arguments break the tool's JSON Schema."""

    schemas: dict[Glob, Annotated[dict[str, JsonValue], AfterValidator(_valid)]] = Field(
        {}, description="JSON Schemas by tool name. They outrank those in the telemetry."
    )
    from_telemetry: bool = Field(True, description="If false, only the tools in `schemas` are checked.")
    ignore: Globs = Field((), description="Tools that are not checked.")

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not self.schemas and not self.from_telemetry:
            raise ValueError("'from_telemetry: false' needs 'schemas'")
        return self

    @cached_property
    def lane(self) -> Lane:
        bounded = not self.from_telemetry and all(schema.bounded for schema in self._given.values())
        return Lane.INLINE if bounded else Lane.ISOLATED

    def score_calls(self, run: Run) -> Verdict:
        calls = [call for call in run.tool_calls if self._applies_to(call)]
        captured = _captured_schemas(run) if self.from_telemetry and calls else {}
        schemas_of = cache(lambda name: self._schemas_of(name, captured))
        verdicts = [_check(call, schemas_of) for call in calls]
        for label in (Label.FAIL, Label.SKIP):
            if found := [verdict for verdict in verdicts if verdict.label is label]:
                tally = Counter(verdict.explanation for verdict in found)
                phrases = (f"{phrase} ({counted(count, 'call')})" for phrase, count in tally.items())
                return Verdict(label, listed(phrases, "; "), reason=found[0].reason)
        return Verdict.passed(f"checked the arguments of {counted(len(calls), 'tool call')}")

    @cached_property
    def _given(self) -> dict[str, ArgumentSchema]:
        return {glob: ArgumentSchema(schema) for glob, schema in self.schemas.items()}

    def _applies_to(self, call: ToolCall) -> bool:
        covered = self.from_telemetry or not call.name or is_one_of(call, self.schemas)
        return covered and not is_one_of(call, self.ignore)

    def _schemas_of(self, name: str, captured: Captured) -> list[ArgumentSchema] | str:
        """The tool's schemas, or why there are none."""
        # The most specific name wins, so that the order of the keys does not matter.
        if globs := [glob for glob in self._given if name_matches(name, glob)]:
            return [self._given[max(globs, key=lambda glob: (glob == name, len(glob), glob))]]
        if name not in captured:
            return "no schema was captured or given"
        try:
            return [ArgumentSchema(schema) for schema in captured[name].values()]
        except UnusableSchema:
            return "the captured schema is not valid"


def _captured_schemas(run: Run) -> Captured:
    """Agents in one run may each have their own schema for a tool, as with the list of agents to hand over to."""
    offered = (tool for call in run.model_calls for tool in run.content(call.span).tools)
    captured: Captured = {}
    for tool in (*offered, *run.tool_definitions.values()):
        if isinstance(tool.parameters, dict):
            captured.setdefault(tool.name, {})[json.dumps(tool.parameters, default=repr)] = tool.parameters
    return captured


def _check(call: ToolCall, schemas_of: Callable[[str], list[ArgumentSchema] | str]) -> Verdict:
    tool = tool_name(call.name)
    if not call.name:
        return Verdict.skipped("no tool name was captured", reason="no_tool_name")
    if call.arguments is None:
        return Verdict.skipped(f"{tool}: the arguments were not captured", reason="no_arguments")
    if isinstance(schemas := schemas_of(call.name), str):
        return Verdict.skipped(f"{tool}: {schemas}", reason="no_schema")
    try:
        problems = [schema.first_problem(call.arguments) for schema in schemas]
    except UnusableSchema as error:
        return Verdict.skipped(f"{tool}: {error}", reason="no_schema")
    return Verdict.failed(f"{tool}: {problems[0]}", reason="invalid_arguments") if all(problems) else Verdict.passed()
