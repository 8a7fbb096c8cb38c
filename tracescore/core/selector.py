"""Picking spans by name and attributes."""

import re
from fnmatch import fnmatchcase
from typing import Self

from pydantic import Field, model_validator

from tracescore.common.numbers import as_number
from tracescore.common.options import Options
from tracescore.core.otlp.span import Span

Scalar = bool | int | float | str


class SpanSelector(Options):
    name: str | None = Field(None, min_length=1, description="The span's name; `*` and `?` are wildcards.")
    attributes: dict[str, Scalar] = Field({}, description="Attributes that the span must have, with these values.")

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if not self.name and not self.attributes:
            raise ValueError("give a 'name', 'attributes' or both")
        return self

    def matches(self, span: Span) -> bool:
        if self.name and not name_matches(span.name, self.name):
            return False
        return all(same_value(span.get(key), wanted) for key, wanted in self.attributes.items())

    @property
    def needle(self) -> bytes:
        """Bytes that every matching span holds, which rule out most spans without decoding them."""
        return max([*re.split(r"[*?]", self.name or ""), *self.attributes], key=len).encode(errors="replace")


def name_matches(name: str, pattern: str) -> bool:
    # Brackets are common in span names, so they stand for themselves.
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def same_value(found: object, wanted: Scalar) -> bool:
    """Equality that lets telemetry spell a number or a boolean as a string."""
    if isinstance(wanted, bool):
        return found is wanted or found == str(wanted).lower()
    return found == wanted if isinstance(wanted, str) else as_number(found) == wanted
