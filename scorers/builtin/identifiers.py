"""The identifiers by which a call looks something up."""

import re
from collections.abc import Iterator
from typing import Any

from tracescore.core.calls import ToolCall
from tracescore.scorers.builtin.tool_names import changes_something, creates_something, words_in

_ID_WORDS = frozenset({"id", "ids", "uuid", "guid", "number", "numbers", "no", "ref", "reference", "sku", "skus"})
_NOT_LOOKED_UP = frozenset({
    # The caller makes these up.
    "idempotency", "request", "correlation", "trace", "span", "call", "client", "external", "unique", "dedup",
    "deduplication", "session", "thread", "temp", "local", "todo", "step", "random",
    # These are quantities, or common knowledge.
    "page", "line", "port", "version", "max", "min", "first", "second", "model", "region", "zone", "timezone",
    "locale", "language", "chain", "rule", "cve", "rfc", "paper", "arxiv", "isbn", "git",
})  # fmt: skip
_SHAPE = re.compile(r"(?=.*\d)[#\w][\w:.-]{4,63}", re.ASCII)
_NO_IDENTIFIER = re.compile(
    r"""\d{4}-\d\d(-\d\d.*)? | \d\d?[.-]\d\d?[.-]\d{2,4} | \d\d?:\d\d.*   # A date or a time.
      | v?\d+(\.\d+)+.*                                                 # A decimal, a version or an address.
      | .*\.[a-z][a-z\d]{0,4}                                           # A file or a host.
      | [a-z]+([_-][a-z]+)*[_-]?\d\d?                                   # Counted off, as in step-2.
      | (CVE|CWE|GHSA|RFC)-?.*
    """,
    re.VERBOSE,
)


def looked_up(call: ToolCall) -> Iterator[tuple[str, str]]:
    """The name and value of each argument that refers to something which should exist already."""
    for key, value in scalars(call.arguments):
        text = str(value)
        if _SHAPE.fullmatch(text) and not _NO_IDENTIFIER.fullmatch(text) and _looks_up(call.name, key):
            yield key, text


def scalars(value: Any, key: str = "") -> Iterator[tuple[str, str | int]]:
    """Each text and whole number, with the nearest key above it."""
    if isinstance(value, dict):
        for inner_key, item in value.items():
            yield from scalars(item, inner_key)
    elif isinstance(value, list):
        for item in value:
            yield from scalars(item, key)
    elif isinstance(value, str | int):
        yield key, value


def _looks_up(tool: str, key: str) -> bool:
    *subject, last = words_in(key) or ("",)
    if last not in _ID_WORDS or not _NOT_LOOKED_UP.isdisjoint(subject):
        return False
    if not subject and last in ("number", "numbers", "no", "ref"):
        return False
    if last in ("ref", "reference") and subject in ([], ["payment"]) and changes_something(tool):
        return False  # Free text, as on a bank transfer.
    if not creates_something(tool):
        return True
    # `create_ticket` may coin its `id` or `ticket_id`, but not its `customer_id`.
    made = {word.removesuffix("s") for word in words_in(tool)}
    return bool(subject) and "new" not in subject and made.isdisjoint(subject)
