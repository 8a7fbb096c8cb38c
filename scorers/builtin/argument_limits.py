"""The limits that a `tool_policy` rule can put on one argument."""

import json
from typing import Any, Self

from pydantic import Field, model_validator

from tracescore.common.numbers import as_number
from tracescore.common.options import Options
from tracescore.core.selector import Scalar, same_value
from tracescore.scorers.patterns import Pattern, contains_match


class ArgumentLimit(Options):
    """Every part that is given must hold, for the value or for each item of a list."""

    equals: Scalar | None = None
    one_of: tuple[Scalar, ...] | None = Field(None, min_length=1)
    matches: Pattern | None = Field(None, description="An RE2 pattern that must occur in the text.")
    not_matches: Pattern | None = Field(None, description="An RE2 pattern that must not occur in the text.")
    min: float | None = None
    max: float | None = None
    optional: bool = Field(False, description="Whether a call may leave the argument out.")

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if not self.model_dump(exclude_none=True, exclude={"optional"}):
            raise ValueError("give 'equals', 'one_of', 'matches', 'not_matches', 'min' or 'max'")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("'min' is above 'max'")
        return self

    def allows(self, value: object) -> bool:
        if value is None:
            return self.optional
        items = value if isinstance(value, list) else [value]
        return all(self._allows_choice(item) and self._allows_text(item) and self._allows_size(item) for item in items)

    def describe(self) -> str:
        """As the manifest says it, such as `min: 1, max: 10`."""
        parts = self.model_dump(exclude_none=True, exclude={"optional"}).items()
        return ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False).removesuffix('.0')}" for key, value in parts)

    def _allows_choice(self, value: object) -> bool:
        if self.equals is not None and not same_value(value, self.equals):
            return False
        return self.one_of is None or any(same_value(value, choice) for choice in self.one_of)

    def _allows_text(self, value: object) -> bool:
        return all(
            isinstance(value, str) and contains_match(pattern, value) is wanted
            for pattern, wanted in ((self.matches, True), (self.not_matches, False))
            if pattern is not None
        )

    def _allows_size(self, value: object) -> bool:
        if (number := as_number(value)) is None:
            return self.min is None and self.max is None
        return (self.min is None or number >= self.min) and (self.max is None or number <= self.max)


def argument_at(arguments: dict[str, Any], path: str) -> object:
    """The argument of that name, or else the one that its dots lead to in nested objects."""
    if path in arguments:
        return arguments[path]
    value: object = arguments
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
