"""One entry of a manifest: a scorer with its options, under a versioned id."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError

from tracescore.common.options import Duration, Options
from tracescore.common.yaml_file import Place, explain, field_names
from tracescore.core.score import Kind
from tracescore.scorers.base import Lane, Scorer
from tracescore.scorers.judge.scorer import Judge
from tracescore.scorers.manifests.conditions import Condition
from tracescore.scorers.registry import find_scorer


def _fit_for_a_ledger_line(text: str) -> str:
    if "|" in text or not text.isprintable() or not text.strip():
        raise ValueError("must not be blank, or hold a pipe, a line break or an invisible character")
    return text


Identifier = Annotated[str, Field(max_length=200), AfterValidator(_fit_for_a_ledger_line)]


class Header(Options):
    """The keys that every measurement has. The others are its scorer's options."""

    id: Identifier = Field(description="Stays the same across versions, as in `em-001`.")
    scorer: Identifier
    version: int = Field(ge=1, description="Raise it whenever the rules change.")
    name: Identifier | None = Field(None, description="The score's name; the scorer's by default.")
    sample: float = Field(1.0, ge=0, le=1, description="The share of traces to score.")
    only_if: Condition | None = Field(None, description="Other runs get no score from this measurement.")
    time_limit: Duration = Field(10.0, gt=0, le=3600, description="For a scorer that runs in a worker process.")
    required: bool = Field(True, description="Whether a skip stops a release at the gate.")


class InvalidMeasurement(Exception):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place, self.problem = place, problem


@dataclass(frozen=True, eq=False)
class Measurement:
    header: Header
    scorer: Scorer | None
    """None when this release does not know the scorer."""
    entry: Mapping[str, Any]
    folder: Path

    @classmethod
    def parse(cls, entry: Mapping[str, Any], folder: Path, default_judge: object = None) -> Self:
        options = {key: value for key, value in entry.items() if key not in Header.model_fields}
        known_keys = list(field_names(Header))
        try:
            header = Header.model_validate({key: value for key, value in entry.items() if key not in options})
            scorer_type = find_scorer(header.scorer, folder)
            _refuse_reserved_options(scorer_type)
            known_keys += field_names(scorer_type)
            if scorer_type and issubclass(scorer_type, Judge) and "judge" not in options:
                options["judge"], entry = default_judge, {**entry, "judge": default_judge}
            scorer = scorer_type.model_validate(options, context={"folder": folder}) if scorer_type else None
        except ValidationError as error:
            raise InvalidMeasurement(*explain(error, known_keys)) from None
        except ValueError as error:
            raise InvalidMeasurement(["scorer"], str(error)) from None
        return cls(header, scorer, entry, folder)

    @classmethod
    def from_definition(cls, definition: str) -> Self:
        """If the scorer can no longer be loaded, as when its module is gone, the measurement comes without one."""
        entry, folder = json.loads(definition)
        try:
            return cls.parse(entry, Path(folder))
        except InvalidMeasurement:
            header = Header.model_validate(
                {key: entry[key] for key in ("id", "scorer", "version", "name") if key in entry}
            )
            return cls(header, None, entry, Path(folder))

    @cached_property
    def definition(self) -> str:
        """All that is needed to build it again: in a worker process, or after the manifest has changed."""
        return json.dumps([self.entry, str(self.folder.absolute())], default=str)

    @cached_property
    def name(self) -> str:
        return self.header.name or self.header.scorer

    @cached_property
    def version(self) -> str:
        return f"{self.header.id}@{self.header.version}"

    @cached_property
    def kind(self) -> Kind:
        return Kind.JUDGE if self.scorer and self.scorer.lane is Lane.JUDGE else Kind.CHECK

    @cached_property
    def digest(self) -> str:
        """Of the rules alone: comments, layout and sampling do not move it."""
        rules = [self.header.scorer, self.scorer.rules() if self.scorer else None]
        return hashlib.sha256(json.dumps(rules, sort_keys=True).encode()).hexdigest()

    def samples(self, trace_id: str) -> bool:
        return self.header.sample >= 1 or trace_fraction(trace_id) < self.header.sample


def _refuse_reserved_options(scorer: type[Scorer] | None) -> None:
    for key, field in scorer.model_fields.items() if scorer else ():
        if (option := field.alias or key) in Header.model_fields:
            raise ValueError(f"the scorer has an option '{option}', which every measurement has already; rename it")


def trace_fraction(trace_id: str) -> float:
    """A number from 0 up to 1. The id is hashed, since a sampler upstream may already have chosen by its bits."""
    return int.from_bytes(hashlib.blake2b(trace_id.encode(), digest_size=6).digest()) / 2**48
