"""Finding tools that a judge's reasoning says were called, and were not.

This reads English by pattern. It ignores "never called X" and "should have used X", which are common in correct
reasoning.
"""

import re
from collections.abc import Set

from tracescore.core.calls import ToolCall
from tracescore.core.run import Run

_CLAUSE_END = re.compile(
    r"[.;:!?](?:\s|$)|\n|\b(?:but|although|however|then|yet|and(?= called| invoked| ran))\b", re.IGNORECASE
)
_WORD = re.compile(r"[A-Za-z_]\w*(?:[.-]\w+)*")
_LOOKS_LIKE_CODE = re.compile(r"[A-Za-z\d]_[A-Za-z\d]|^[a-z]+[A-Z][a-z]")
_DENIED_BEFORE = re.compile(
    r"n['\u2019]t\b|\b(?:not|never|no|nor|neither|cannot|without|instead|rather|should|could|would|must|if|unless|"
    r"before|failed to|(?:requir|miss|lack|skip|omit|avoid|refus|declin|suggest|recommend|offer|propos)\w*)\b",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"\W*(?:tool |call )?(?:(?:which|that) )?(?:should|could|would|must|(?:was|is|were|are|has|had)"
    r"(?:n['\u2019]t| not| never| missing| absent| skipped| omitted| required| needed| available))\b",
    re.IGNORECASE,
)
_CALLED_BEFORE = re.compile(
    r"\b(?:call(?:s|ed|ing)?(?: to)?|invo(?:kes|ked|king)|ran|runs|running|execut(?:es|ed|ing)|use[sd]|tool)"
    r"(?: the)?(?: tool)? [`'\"]?$",
    re.IGNORECASE,
)
_CALLED_AFTER = re.compile(r"\(|[`'\"]? (?:tool|call|returned|was (?:called|invoked|run))\b", re.IGNORECASE)


def uncalled_tools(reasoning: str, run: Run, known: Set[str]) -> tuple[str, ...]:
    """`known` holds the tools that any frozen run called or was offered."""
    called = {call.name.casefold() for call in _calls(run)}
    cited = {
        word[0]
        for clause in _CLAUSE_END.split(reasoning)
        for word in _WORD.finditer(clause)
        if _is_cited(word[0], clause[: word.start()], clause[word.end() :], run, known)
    }
    # A judge may leave out a namespace, as in `get_status` for `mcp__ops__get_status`.
    return tuple(sorted(tool for tool in cited if not any(name.endswith(tool.casefold()) for name in called)))


def _is_cited(word: str, before: str, after: str, run: Run, known: Set[str]) -> bool:
    is_code = bool(_LOOKS_LIKE_CODE.search(word))
    if not (is_code or word in known) or _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(after):
        return False
    as_a_call = bool(_CALLED_BEFORE.search(before) or _CALLED_AFTER.match(after))
    if word in known:
        # A tool may be named `search`, which is also a word.
        return is_code or as_a_call or before.endswith("`")
    return as_a_call and not _in_calls(word, run)


def _in_calls(word: str, run: Run) -> bool:
    """Such as a script that the agent ran through a shell tool."""
    return any(word in str((call.arguments, call.result)) for call in _calls(run))


def _calls(run: Run) -> list[ToolCall]:
    """A judge is shown the earlier turns too."""
    return [*run.earlier_tool_calls, *run.tool_calls]
