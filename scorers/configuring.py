"""Building a scorer from the options that a manifest gives it."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tracescore.common.yaml_file import Place, explain, field_names
from tracescore.scorers.base import Scorer


class InvalidMeasurement(Exception):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place, self.problem = place, problem


def configure(scorer: type[Scorer], options: Mapping[str, Any], folder: Path, reserved: Collection[str] = ()) -> Scorer:
    """`reserved` are the keys that every measurement has. Raises InvalidMeasurement."""
    for key, field in scorer.model_fields.items():
        if (option := field.alias or key) in reserved:
            problem = f"the scorer has an option '{option}', which every measurement has already; rename it"
            raise InvalidMeasurement(["scorer"], problem)
    try:
        return scorer.model_validate(options, context={"folder": folder})
    except ValidationError as error:
        raise InvalidMeasurement(*explain(error, [*reserved, *field_names(scorer)])) from None
