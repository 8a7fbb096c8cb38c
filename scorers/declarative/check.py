"""One check: its keys, and what it says of one span."""

from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, model_validator

from tracescore.common.numbers import as_number
from tracescore.common.options import Options
from tracescore.core.selector import Scalar, same_value
from tracescore.scorers.declarative.where import Where
from tracescore.scorers.expressions.expression import Source
from tracescore.scorers.patterns import Pattern, contains_match

Assert = Literal[
    "exists", "equals", "one_of", "matches", "not_matches", "value_lte", "value_gte", "between",
    "ratio_lte", "ratio_gte", "count_lte", "count_gte",
]  # fmt: skip

_OPERANDS: dict[Assert | None, tuple[str, ...]] = {
    None: ("expr",),
    "exists": ("attribute",),
    "equals": ("attribute", "value"),
    "one_of": ("attribute", "values"),
    "matches": ("attribute", "pattern"),
    "not_matches": ("attribute", "pattern"),
    "value_lte": ("attribute", "max"),
    "value_gte": ("attribute", "min"),
    "between": ("attribute", "min", "max"),
    "ratio_lte": ("numerator", "denominator", "max"),
    "ratio_gte": ("numerator", "denominator", "min"),
    "count_lte": ("max",),
    "count_gte": ("min",),
}


class Check(Options):
    """Either `expr`, or `assert` with the keys that it needs."""

    name: str = Field(min_length=1, max_length=200, description="Also the score's reason when this check fails.")
    expr: Source | None = Field(None, description="A CEL expression over `run`.")
    kind: Assert | None = Field(None, alias="assert")
    where: Where | None = Field(None, description="Replaces the measurement's `where`.")
    attribute: str | None = None
    value: Scalar | None = None
    values: tuple[Scalar, ...] | None = Field(None, min_length=1)
    pattern: Pattern | None = Field(None, description="An RE2 pattern that must, or must not, occur in the text.")
    numerator: str | None = None
    denominator: str | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _has_its_operands(self) -> Self:
        if (self.kind is None) == (self.expr is None):
            raise ValueError("give either 'assert' or 'expr'")
        if self.expr and self.where:
            raise ValueError("'expr' reads the whole run, so it takes no 'where'")
        needed = _OPERANDS[self.kind]
        given = {key for keys in _OPERANDS.values() for key in keys if getattr(self, key) is not None}
        if given != set(needed):
            extra = "".join(f", not '{key}'" for key in sorted(given - set(needed)))
            raise ValueError(f"{self.kind or 'an expression'} takes {' and '.join(map(repr, needed))}{extra}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("'min' is above 'max'")
        return self

    @property
    def counts_spans(self) -> bool:
        return self.kind in ("count_lte", "count_gte")

    @property
    def operand(self) -> str:
        return self.attribute or f"{self.numerator} / {self.denominator}"

    @property
    def complaint(self) -> str:
        """What is wrong with an operand that fails. Its value is never given, since any attribute may hold content."""
        match self.kind:
            case "exists":
                return "is absent"
            case "equals" | "one_of":
                return "has another value"
            case "matches":
                return "does not match the pattern"
            case "not_matches":
                return "matches the pattern"
        bounds = (("below", self.min), ("above", self.max))
        return "is " + " or ".join(f"{side} {bound:,.15g}" for side, bound in bounds if bound is not None)

    def holds(self, read: Callable[[str], object]) -> bool | None:
        """On the span whose attributes `read` gives. None when an operand is missing or the denominator is zero."""
        if self.numerator is not None and self.denominator is not None:
            above, below = as_number(read(self.numerator)), as_number(read(self.denominator))
            return self.in_range(above / below) if above is not None and below else None
        found = read(self.operand)
        if self.kind == "exists":
            return found not in (None, "")
        if found is None:
            return None
        if choices := (self.values if self.value is None else (self.value,)):
            return any(same_value(found, choice) for choice in choices)
        if self.pattern is not None:
            wanted = self.kind == "matches"
            return contains_match(self.pattern, found) is wanted if isinstance(found, str) else None
        return None if (number := as_number(found)) is None else self.in_range(number)

    def in_range(self, number: float) -> bool:
        return (self.min is None or number >= self.min) and (self.max is None or number <= self.max)
