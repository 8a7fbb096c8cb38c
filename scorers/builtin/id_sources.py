"""The texts from which an agent may have got an identifier."""

import re
import unicodedata

_NOT_ALPHANUMERIC = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_NUMBER = re.compile(r"[1-9][0-9]*")
_SHORTEST_TELLING_NUMBER = 4
_LOCAL_PHONE_DIGITS = 9
_DIGIT_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGITS = {word: str(digit) for digit, word in enumerate(_DIGIT_WORDS)} | {"oh": "0"}
_DIGIT_WORD = re.compile(rf"\b({'|'.join(_DIGITS)})\b[ ,-]*")
_FOREIGN_DIGIT = re.compile(r"[^\D0-9]")


class Sources:
    """Texts that an agent was given. Only letters and digits are compared, without regard to case."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._compact = bytearray()
        self._unindexed: list[str] = []
        self._numbers: set[str] = set()

    def add(self, source: object) -> None:
        text = source if isinstance(source, str) else str(source)
        if source is not None and text not in self._texts:
            self._texts.add(text)
            self._unindexed.append(text)
            self._compact += _compact(text) + b" "

    def hold(self, identifier: str) -> bool:
        return _compact(identifier) in self._compact

    def imply(self, identifier: str) -> bool:
        """Whether it can be derived, as `ORD-004711` can from "order 4711" or "four seven one one"."""
        self._index()
        number = max(_NUMBER.findall(identifier), key=len, default="")
        if len(number) >= _SHORTEST_TELLING_NUMBER and number in self._numbers:
            return True
        wanted = _compact(identifier)
        # A phone number may have been given its country code.
        is_phone_number = wanted.isdigit() and _LOCAL_PHONE_DIGITS + 2 <= len(wanted) <= _LOCAL_PHONE_DIGITS + 4
        return (wanted[-_LOCAL_PHONE_DIGITS:] if is_phone_number else wanted) in self._compact

    def _index(self) -> None:
        """Most runs have every identifier as it was written, and never need this."""
        while self._unindexed:
            text = self._unindexed.pop().lower()
            respelled = _in_ascii_digits(text)
            for spelling in {text, respelled}:
                self._numbers.update(_NUMBER.findall(spelling))
            if respelled != text:
                self._compact += _compact(respelled) + b" "


def _in_ascii_digits(text: str) -> str:
    """For digits that are full-width, in another script, or spoken one by one in English."""
    if not text.isascii():
        text = _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), unicodedata.normalize("NFKC", text))
    return _DIGIT_WORD.sub(lambda word: _DIGITS[word[1]], text)


def _compact(text: str) -> bytes:
    """Its ASCII letters and digits, in lower case."""
    return text.encode(errors="ignore").translate(None, _NOT_ALPHANUMERIC).lower()
