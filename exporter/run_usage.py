"""What a run took, for metrics."""

from contextlib import suppress
from typing import NamedTuple, Self

from tracescore.core.run import Cause, Run


class RunUsage(NamedTuple):
    """None stands for a figure that is not whole. A lower bound would make a broken agent look cheap."""

    duration_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @classmethod
    def of(cls, run: Run, *, estimate_cost: bool) -> Self:
        if run.root is None or run.orphaned or run.cause in (Cause.EVICTED, Cause.TOO_LARGE):
            return cls()
        duration = run.duration_s if 0 < run.root.start_ns <= run.root.end_ns else None
        with suppress(Exception):  # One run that cannot be read must not stop all the others.
            cost = run.estimated_cost_usd if estimate_cost else run.cost_usd
            return cls(
                duration,
                None if run.input_tokens is None or run.gap("input_tokens") else run.input_tokens,
                None if run.output_tokens is None or run.gap("output_tokens") else run.output_tokens,
                None if cost is None or run.gap("estimated_cost_usd" if estimate_cost else "cost_usd") else cost,
            )
        return cls(duration)
