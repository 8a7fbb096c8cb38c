"""Figures that inform the reader of the evidence. No decision rests on them."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """With 95% confidence."""
    if not trials:
        return 0.0, 1.0
    centre = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    return max(0.0, (centre - spread) / (trials + _Z**2)), min(1.0, (centre + spread) / (trials + _Z**2))


def mcnemar_p(regressed: int, improved: int) -> float:
    """Exact and two-sided: how often a fair coin would split the changed pairs at least this unevenly."""
    changed = regressed + improved
    tail = sum(math.comb(changed, count) for count in range(min(regressed, improved) + 1))
    return min(1.0, 2 * tail / (1 << changed))
