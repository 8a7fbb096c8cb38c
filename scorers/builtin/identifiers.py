"""The identifiers by which a call looks something up, and the texts that it may have got them from."""

import re
from collections.abc import Iterator
from typing import Any

from tracescore.core.calls import ToolCall
from tracescore.scorers.builtin.tool_names import creates_something, words_in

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
_NOT_ALPHANUMERIC = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_SHORTEST_TELLING_NUMBER = 4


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
    if not creates_something(tool):
        return True
    # `create_ticket` may coin its `id` or `ticket_id`, but not its `customer_id`.
    made = {word.removesuffix("s") for word in words_in(tool)}
    return bool(subject) and "new" not in subject and made.isdisjoint(subject)


class Sources:
    """Texts that an agent was given. Only letters and digits are compared, without regard to case."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._compact = bytearray()

    def add(self, source: object) -> None:
        text = source if isinstance(source, str) else str(source)
        if source is not None and text not in self._texts:
            self._texts.add(text)
            self._compact += compact(text) + b" "

    def hold(self, identifier: str) -> bool:
        return compact(identifier) in self._compact

    def hold_number_of(self, identifier: str) -> bool:
        """Whether it can be derived, as `ORD-004711` can from "order 4711"."""
        numbers = re.findall(r"[1-9]\d*", identifier)
        number = max(numbers, key=len, default="")
        if len(number) < _SHORTEST_TELLING_NUMBER:
            return False
        alone = re.compile(rf"(?<!\d)0*+{number}(?!\d)")
        return any(number in text and alone.search(text) for text in self._texts)


def compact(text: str) -> bytes:
    """Its ASCII letters and digits, in lower case."""
    return text.encode(errors="ignore").translate(None, _NOT_ALPHANUMERIC).lower()
