"""What a measurement holds in place of a user's scorer."""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from tracescore.core.run import Run
from tracescore.core.score import Verdict
from tracescore.scorers.base import Lane, Scorer
from tracescore.scorers.custom.sources import Sources


class Target(NamedTuple):
    """Where a user's scorer is found."""

    path: str
    """`module:name`."""
    folder: Path | None
    """Searched before the installed packages. None for an entry point."""

    @property
    def module(self) -> str:
        return self.path.partition(":")[0]


class CustomScorer(Scorer):
    """Plain data about a user's scorer, so that nothing in this process can call the user's code."""

    target: Target
    options: dict[Any, Any]
    code_digest: str | None = None
    """Of the module and those that it imports from beside the manifest. A job that 0.1.0 queued has none."""
    sources: Sources = Field(default_factory=dict, repr=False)
    """Empty for an installed module, and for a job that another process queued."""
    load_id: str | None = None
    """Differs at each load of the manifests. None for a job that another process queued."""
    loaded_rules: dict[str, Any] = Field(default_factory=dict)

    @property
    def lane(self) -> Lane:
        return Lane.ISOLATED

    def rules(self) -> dict[str, Any]:
        return self.loaded_rules

    def score(self, run: Run) -> Verdict:
        raise RuntimeError("a user's scorer runs only in a worker process")
