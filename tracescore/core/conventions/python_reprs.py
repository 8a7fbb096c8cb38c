"""Values that an instrumentation printed with Python's `repr`, read as JSON's types. Nothing is ever evaluated."""

import re
import sys
from typing import Any

from tracescore.core.conventions.payloads import MAX_DEPTH

MAX_TOKENS = 200_000
"""A longer repr counts as not captured. A string is one token, however long it is."""

_TOKEN = re.compile(
    r"""\s*+(?:
        b?(?P<string>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
      | (?P<number>-?\d{1,100}+(?:\.\d++)?(?:e[+-]?\d++)?)
      | (?P<keyword>[A-Za-z_]\w*+)=
      | (?P<opening>[\[{]|[\w.]*+\()
      | (?P<name>-?[A-Za-z_][\w.]*+|<[^<>]*+>)
      | (?P<mark>[\]}),:]|\Z)
    )""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_CONSTANTS = {"None": None, "True": True, "False": False}
_CLOSING = {"[": "]", "{": "}", "(": ")"}


def read_repr(text: str) -> Any:
    """None if the text is cut off, too large or no repr.

    `Message(role='user', parts=('a',))` gives `{"role": "user", "parts": ["a"]}`. What has no literal, such as
    `<object at 0x1>`, stays text.
    """
    try:
        parser = _Parser(text)
        value = parser.value(MAX_DEPTH)
    except ValueError:
        return None
    return value if parser.token == "" else None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._position, self._tokens = text, 0, 0
        self._kind, self.token = "", ""
        self._take()

    def value(self, room: int) -> Any:
        kind, token = self._take()
        if kind == "string":
            return _ESCAPE.sub(_unescaped, token[1:-1])
        if kind == "number":
            return int(token) if token.lstrip("-").isdigit() else float(token)
        if kind == "name":
            return _CONSTANTS.get(token, token)
        if kind == "opening" and room > 0:
            return self._collection(token, room - 1)
        raise ValueError("not a value")

    def _collection(self, opening: str, room: int) -> Any:
        items: list[Any] = []
        fields: dict[str, Any] = {}
        while self.token != _CLOSING[opening[-1]]:
            if self._kind == "keyword":
                _, name = self._take()
                fields[name] = self.value(room)
            else:
                items.append(self.value(room))
                if self.token == ":":
                    self._take()
                    key = items.pop()
                    fields[str(key)] = self.value(room)
            if self.token != _CLOSING[opening[-1]] and self._take()[1] != ",":
                raise ValueError("no comma")
        self._take()
        return fields if fields or (opening == "{" and not items) else items

    def _take(self) -> tuple[str, str]:
        """The current token and its kind, moving on to the next."""
        found = _TOKEN.match(self._text, self._position)
        if found is None or found.lastgroup is None or self._tokens > MAX_TOKENS:
            raise ValueError("no token")
        taken = self._kind, self.token
        self._kind, self.token = found.lastgroup, found[found.lastgroup]
        self._position, self._tokens = found.end(), self._tokens + 1
        return taken


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(min(int(code[1:], 16), sys.maxunicode)) if len(code) > 1 else _ESCAPED.get(code, code)
