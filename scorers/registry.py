"""Scorers by the name that manifests use. To add one, list it in `BUILT_IN`."""

from pathlib import Path
from pkgutil import resolve_name

from tracescore.scorers.base import Scorer

# Imported on first use, so that a service pays only for the libraries that its manifests need.
BUILT_IN = {
    "outcome": "tracescore.scorers.outcome:Outcome",
    "run_health": "tracescore.scorers.run_health:RunHealth",
    "tool_loop": "tracescore.scorers.tool_loop:ToolLoop",
    "tool_policy": "tracescore.scorers.tool_policy:ToolPolicy",
    "trace_fitness": "tracescore.scorers.trace_fitness:TraceFitness",
}


def find_scorer(name: str, folder: Path) -> type[Scorer] | None:
    """The scorer that a manifest in `folder` means by `name`, or None if there is none. Raises ValueError."""
    scorer: type[Scorer] | None = resolve_name(BUILT_IN[name]) if name in BUILT_IN else None
    return scorer


def scorer_names() -> list[str]:
    return sorted(BUILT_IN)
