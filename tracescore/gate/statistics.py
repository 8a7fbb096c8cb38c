"""Figures that inform the reader of the evidence. No decision rests on them."""

import math


def mcnemar_p(regressed: int, improved: int) -> float:
    """Exact and two-sided: how often a fair coin would split the changed pairs at least this unevenly."""
    changed = regressed + improved
    tail = sum(math.comb(changed, count) for count in range(min(regressed, improved) + 1))
    return min(1.0, 2 * tail / (1 << changed))
