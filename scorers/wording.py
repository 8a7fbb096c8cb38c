"""Phrases that several scorers' explanations share."""

from collections.abc import Iterable

from tracescore.common.text import storable
from tracescore.core.calls import ToolCall
from tracescore.core.run import Gap
from tracescore.core.score import Verdict

_MOST_LISTED = 8


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(phrases: Iterable[str], separator: str = ", ") -> str:
    """The first few distinct phrases, so that a huge run still gets a readable explanation."""
    distinct = list(dict.fromkeys(phrases))
    rest = len(distinct) - _MOST_LISTED
    return separator.join(distinct[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def skip_for(gap: Gap) -> Verdict:
    return Verdict.skipped(f"{gap.why}; to fix: {gap.remedy}", reason=gap.reason)


def call_at(index: int, call: ToolCall) -> str:
    return f"call {index + 1:,} ({tool_name(call.name)})"


def tool_name(name: str) -> str:
    return storable(name, 100) or "an unnamed tool"
