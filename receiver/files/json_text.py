"""Splitting text into JSON values: one a line, or pretty-printed documents one after another."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice

from tracescore.receiver.files.streams import TOO_LONG
from tracescore.receiver.otlp.json_decoding import describe_json_error
from tracescore.receiver.otlp.signals import MAX_REQUEST_BYTES, Undecodable

_PRETTY_OPENING = re.compile(r'\{\s*("\w+"\s*:\s*(\[\s*\{?|\{))?')
_LIST_OPENING = re.compile(r'\[\s*($|\{\s*($|"resource))')
_WHOLE_LINE = re.compile(r'\{\s*"(resource_?(spans|logs)|batches|trace|data|result)".*\}\s*$', re.IGNORECASE)
_NOT_SPACE = re.compile(r"\S")


def json_values(text: io.TextIOWrapper) -> Iterator[tuple[int, object]]:
    """Each JSON value with the line where it starts, or an `Undecodable` in its place."""
    lines = ((n, line) for n, line in enumerate(_bounded_lines(text), 1) if line is None or line.strip())
    head = list(islice(lines, 1))
    if head and not _WHOLE_LINE.match(head[0][1] or ""):
        head += islice(lines, 1)
        (first_number, first), (second_number, second) = head[0], head[-1]
        # When the second line is a whole document, the first is a damaged line and opens nothing.
        if first and second and not _WHOLE_LINE.match(second):
            if _LIST_OPENING.match(first.strip()):
                yield first_number, Undecodable("a JSON list; write one OTLP request a line, as jq -c '.[]' does")
                return
            if len(head) > 1 and _PRETTY_OPENING.fullmatch(first.strip()):
                opening = first + "\n" * (second_number - first_number - 1) + second
                yield from _values(opening + text.read(MAX_REQUEST_BYTES), first_number, cut=bool(text.read(1)))
                return
    for number, line in chain(head, lines):
        yield from _values(line.rstrip("\n").lstrip("\ufeff"), number) if line else [(number, Undecodable(TOO_LONG))]


def _bounded_lines(text: io.TextIOWrapper) -> Iterator[str | None]:
    """Lines, with None for each that is too long."""
    while line := text.readline(MAX_REQUEST_BYTES):
        too_long = False
        while len(line) == MAX_REQUEST_BYTES and not line.endswith("\n"):
            too_long, line = True, text.readline(MAX_REQUEST_BYTES)
        yield None if too_long else line


def _values(text: str, first_line: int, *, cut: bool = False) -> Iterator[tuple[int, object]]:
    """The JSON values that follow one another in `text`, up to the first that is broken."""
    decoder, position, counted, line = json.JSONDecoder(), 0, 0, first_line
    while start := _NOT_SPACE.search(text, position):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            at = first_line + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line
            yield at, Undecodable(TOO_LONG if cut else describe_json_error(error))
            return
        yield line, value
    if cut:
        yield line, Undecodable(TOO_LONG)
