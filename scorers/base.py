"""What a scorer is."""

from abc import abstractmethod
from enum import StrEnum
from typing import Any, ClassVar

from tracescore.common.options import Options
from tracescore.core.run import Run
from tracescore.core.score import Verdict


class Lane(StrEnum):
    """Where a scorer runs. Work that is not inline waits in a durable queue, so that it delays nothing else."""

    INLINE = "inline"
    """As the run closes: only for code whose time is bounded by the size of the run."""
    ISOLATED = "isolated"
    """In a worker process that is killed if it takes too long."""
    JUDGE = "judge"
    """Against a model, within the judge's limits."""


class Scorer(Options):
    """Gives a run a verdict. Its fields are the options that a manifest may set.

        class FewTools(Scorer):
            needs_every_call = True
            at_most: int = 10

            def score(self, run: Run) -> Verdict:
                if len(run.tool_calls) > self.at_most:
                    return Verdict.failed(f"{len(run.tool_calls)} tool calls", reason="many_tools")
                return Verdict.passed()

    With that in `checks.py` beside it, a manifest says `{id: em-020, scorer: "checks:FewTools", version: 1}`.
    """

    # Add no names here: users' subclasses may already have an option or a method of any other name.

    needs_every_call: ClassVar[bool] = False
    """Whether a pass rests on having seen every call. If so it becomes a skip when spans are missing."""

    @abstractmethod
    def score(self, run: Run) -> Verdict:
        """Called only for runs that have a root."""

    def skip_early(self, run: Run) -> Verdict | None:
        """A quick skip in place of `score`. A built-in judge's keeps a run that it cannot score out of its queue."""
        return None

    @property
    def lane(self) -> Lane:
        return Lane.INLINE

    def rules(self) -> dict[str, Any]:
        """Everything that decides the verdict. A change to it calls for a new measurement version."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
