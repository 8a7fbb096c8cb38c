"""`only_if`: the runs to which a measurement applies."""

from collections.abc import Callable, Set
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tracescore.common.options import Options
from tracescore.core.conventions import CONVENTIONS, FULLSEND, first_release
from tracescore.core.run import Run
from tracescore.scorers.expressions.expression import Expression, Source
from tracescore.scorers.manifests.empty_conditions import why_never_true

Capture = Literal["tool_calls", "tool_arguments", "input", "output"]

_CAPTURED: dict[Capture, Callable[[Run], bool]] = {
    "tool_calls": lambda run: bool(run.tool_calls),
    "tool_arguments": lambda run: any(call.arguments is not None for call in run.tool_calls),
    "input": lambda run: run.input is not None,
    "output": lambda run: run.output is not None,
}


def _known_convention(name: str) -> str:
    known = [convention.name for convention in CONVENTIONS]
    if name not in known:
        raise ValueError(f"expected one of {', '.join(known)}")
    return name


def _is_in(run: Run, dialect: str) -> bool:
    """A run in a dialect that 0.1.0 lacked is also in the one that it was read in then, which was never fullsend."""
    if run.convention in first_release.DIALECTS or dialect not in first_release.DIALECTS or dialect == FULLSEND.name:
        return run.convention == dialect
    return first_release.former_dialect(run.root, run.spans) == dialect


def _quick(source: str) -> str:
    if not Expression.of(source).bounded:
        raise ValueError(
            "a condition must be quick on any run: use no loop or `run` inside a loop, no `filter`, `map`, `replace`, "
            "`join`, `format` or `indexOf`, and only a literal in `matches`, `contains` and `split`"
        )
    if why := why_never_true(source, [convention.name for convention in CONVENTIONS]):
        raise ValueError(why)
    return source


ConventionName = Annotated[str, AfterValidator(_known_convention)]
QuickSource = Annotated[Source, AfterValidator(_quick)]


class Condition(Options):
    """Every part that is given must hold."""

    convention: ConventionName | None = Field(None, description="The run is in this dialect.")
    not_convention: ConventionName | None = Field(None, description="The run is in any other dialect.")
    failed: tuple[str, ...] = Field((), description="One of these measurements, listed earlier, failed the run.")
    captured: tuple[Capture, ...] = Field((), description="The run's telemetry holds each of these.")
    expr: QuickSource | None = Field(None, description="This CEL expression is true of what was captured.")

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if self.convention and self.convention == self.not_convention:
            raise ValueError("'convention' and 'not_convention' are the same, so no run would be scored")
        return self

    def holds(self, run: Run, failed: Set[str]) -> bool:
        if self.convention and not _is_in(run, self.convention):
            return False
        if self.not_convention and _is_in(run, self.not_convention):
            return False
        if self.failed and failed.isdisjoint(self.failed):
            return False
        if not all(_CAPTURED[capture](run) for capture in self.captured):
            return False
        return self.expr is None or Expression.of(self.expr).is_true_as_captured(run)
