"""What a scorer is."""

from abc import abstractmethod
from enum import StrEnum
from typing import Any, ClassVar

from tracescore.common.options import Options
from tracescore.core.run import Run
from tracescore.core.score import Verdict


class Lane(StrEnum):
    """Where a scorer runs. Work outside the first lane waits in a durable queue, so that it delays nothing else."""

    INLINE = "inline"
    """As the run closes: only for code whose time is bounded by the size of the run."""
    ISOLATED = "isolated"
    """In a worker process that is killed if it takes too long."""
    JUDGE = "judge"
    """Against a model, within the judge's limits."""


class Scorer(Options):
    """Its fields are the options that a manifest may give it. `score` sees only runs that have a root."""

    needs_every_call: ClassVar[bool] = False
    """Whether a pass rests on having seen every call. If so it becomes a skip when spans are missing."""

    @abstractmethod
    def score(self, run: Run) -> Verdict: ...

    def skip_early(self, run: Run) -> Verdict | None:
        """For a scorer in another lane: a quick skip, so that an unscorable run takes no place in a queue."""
        return None

    @property
    def lane(self) -> Lane:
        return Lane.INLINE

    def rules(self) -> dict[str, Any]:
        """Everything that decides the verdict. A change to it calls for a new measurement version."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
