"""Regular expressions in RE2, whose matching takes time linear in the text."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator


def contains_match(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(text.encode(errors="replace")) is not None


def match_spans(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """Where each match that is not empty starts and ends, in characters."""
    encoded = text.encode(errors="replace")
    position = offset = 0
    for match in _compiled(pattern).finditer(encoded):
        if match[0]:
            start = position + len(encoded[offset : match.start()].decode(errors="ignore"))
            position, offset = start + len(match[0].decode(errors="ignore")), match.end()
            yield start, position


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import re2  # type: ignore[import-untyped]  # Most manifests have no pattern, and need not load it.

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        raise ValueError(f"not an RE2 pattern ({problem}); RE2 has no look-around or back-references") from None


def _valid(pattern: str) -> str:
    _compiled(pattern)
    return pattern


Pattern = Annotated[str, AfterValidator(_valid)]
