"""Making untrusted text safe to store and to show."""

import difflib
from collections.abc import Iterable


def storable(text: str, limit: int) -> str:
    """At most `limit` characters, without the NULs and lone surrogates that databases refuse."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return (text if text.isascii() else text.encode(errors="replace").decode()).replace("\0", "?")


def printable(text: str) -> str:
    """One line on which control characters are escaped, so that they cannot drive a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of an error message, or nothing when no known word is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""
