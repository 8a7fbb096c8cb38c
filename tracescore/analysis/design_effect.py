"""How much evidence scores amount to when they come in conversations."""

from collections.abc import Iterable


def design_effect(conversations: Iterable[tuple[int, int, int]]) -> float:
    """How many scores are worth one independent score, given that the turns of a conversation tend to agree.

    Each item is a conversation's passes and fails, and how many conversations had just those. A run outside any
    conversation is one of a single turn. A sample of the conversations will do.
    """
    groups = [(passed, passed + failed, count) for passed, failed, count in conversations if passed + failed]
    if not (scores := sum(size * count for _, size, count in groups)):
        return 1.0
    # One conversation that passes throughout and one that fails are added. Otherwise three long ones without a
    # failure would count as hundreds of independent passes.
    typical = sum(size * size * count for _, size, count in groups) / scores
    padded = [*groups, (typical, typical, 1), (0, typical, 1)]
    size = scores + 2 * typical
    rate = sum(passed * count for passed, _, count in padded) / size
    spread = sum((passed - rate * turns) ** 2 * count for passed, turns, count in padded)
    return max(spread / (size * rate * (1 - rate)), 1.0)
