"""Reading a run's spans as calls, messages and totals."""

from tracescore.core.run.run import Cause, Run, in_start_order

__all__ = ["Cause", "Run", "in_start_order"]
