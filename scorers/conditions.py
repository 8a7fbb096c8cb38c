"""`only_if`: the runs to which a measurement applies."""

from collections.abc import Set
from typing import Annotated

from pydantic import AfterValidator, Field

from tracescore.core.conventions import CONVENTIONS
from tracescore.core.options import Options
from tracescore.core.run import Run


def _known_convention(name: str) -> str:
    known = [convention.name for convention in CONVENTIONS]
    if name not in known:
        raise ValueError(f"expected one of {', '.join(known)}")
    return name


ConventionName = Annotated[str, AfterValidator(_known_convention)]


class Condition(Options):
    """Every part that is given must hold."""

    convention: ConventionName | None = Field(None, description="The run is in this dialect.")
    not_convention: ConventionName | None = Field(None, description="The run is in any other dialect.")
    failed: tuple[str, ...] = Field((), description="One of these measurements, listed earlier, failed the run.")

    def holds(self, run: Run, failed: Set[str]) -> bool:
        if self.convention not in (None, run.convention) or self.not_convention == run.convention:
            return False
        return not self.failed or not failed.isdisjoint(self.failed)
