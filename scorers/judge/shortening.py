"""Making the parts of a judge's evidence smaller."""

import json
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

SHORTEST_TEXT = 200

Entries = list[dict[str, Any]]


def largest(low: int, high: int, fits: Callable[[int], bool]) -> int | None:
    sizes = range(low, high + 1)
    first_too_large = bisect_left(sizes, True, key=lambda size: not fits(size))
    return sizes[first_too_large - 1] if first_too_large else None


def oldest_first(entries: Entries, room: int) -> Entries:
    """Entries that fit in `room` characters: the oldest lose their middles, and then are left out."""
    kept, sizes = list(entries), [len(as_text(entry)) + 2 for entry in entries]
    excess = sum(sizes) - room
    for place, entry in enumerate(entries):
        if excess <= 0:
            return kept
        # No more is cut than must be, less a margin for the words that mark the cut.
        longest = max(sizes[place] - excess - SHORTEST_TEXT, SHORTEST_TEXT)
        shorter = {key: cut(value, longest) for key, value in entry.items()}
        if (saved := sizes[place] - len(as_text(shorter)) - 2) > 0:
            kept[place], sizes[place], excess = shorter, sizes[place] - saved, excess - saved
    if excess <= 0:
        return kept
    dropped, excess = 0, excess + len(as_text({"oldest_left_out": len(kept)})) + 2
    while excess > 0 and dropped < len(kept):
        excess, dropped = excess - sizes[dropped], dropped + 1
    return [{"oldest_left_out": dropped}, *kept[dropped:]]


def cut(value: object, longest: int) -> object:
    text = value if isinstance(value, str) else as_text(value)
    if len(text) <= longest:
        return value
    return f"{text[: longest // 2]}[... {len(text) - longest:,} characters cut ...]{text[-(longest // 2) :]}"


def as_text(value: object) -> str:
    # As JSON, content cannot start a line of its own. Lone surrogates could not be sent.
    return json.dumps(value, ensure_ascii=False, default=repr).encode(errors="replace").decode()
