"""Reading a run's spans as calls, messages and totals."""

from tracescore.core.run.evidence import Fact, Gap
from tracescore.core.run.facts import Cause, in_start_order
from tracescore.core.run.run import Run

__all__ = ["Cause", "Fact", "Gap", "Run", "in_start_order"]
