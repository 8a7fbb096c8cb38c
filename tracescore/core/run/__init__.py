"""Reading a run's spans as calls, messages and totals."""

from tracescore.core.run.facts import Cause, in_start_order
from tracescore.core.run.gaps import Fact, Gap
from tracescore.core.run.run import Run
from tracescore.core.run.turn import Turn

__all__ = ["Cause", "Fact", "Gap", "Run", "Turn", "in_start_order"]
