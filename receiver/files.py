"""Runs from OTLP JSON files, found by the same rules as in live traffic."""

import gzip
import io
import json
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path

from tracescore.common.errors import UserError
from tracescore.core.otlp.records import Record, pack, unpack
from tracescore.core.run import Cause, Run
from tracescore.core.selector import SpanSelector
from tracescore.core.trace_memory import TraceMemory
from tracescore.receiver.otlp.batch import Batch, sort_by_trace
from tracescore.receiver.otlp.json_decoding import describe_json_error, from_document
from tracescore.receiver.otlp.signals import MAX_REQUEST_BYTES, SIGNALS, Undecodable
from tracescore.receiver.runs.completion import Rules, Timing, examine

Report = Callable[[str], None]
"""Is told of each line that could not be read."""
Progress = Callable[[int, int], None]
"""Is told how many traces have been handed out, and how many there are."""

_PRETTY_OPENING = re.compile(r'\{\s*("\w+"\s*:\s*\[\s*\{?)?')
_LIST_OPENING = re.compile(r'\[\s*($|\{\s*($|"resource))')
_REQUEST_LINE = re.compile(r'\{\s*"resource_?(spans|logs)".*\}\s*$', re.IGNORECASE)
_NOT_SPACE = re.compile(r"\S")
_TOO_LONG = "longer than the limit of 64 MiB; write it as one OTLP request a line"


def read_runs(
    paths: Sequence[Path], selectors: Sequence[SpanSelector], report: Report, progress: Progress | None = None
) -> Iterator[Run]:
    """Every run in the files, trace by trace in order of first appearance. `-` is standard input."""
    for trace_id, records in read_traces(paths, report, progress):
        yield from runs_in(trace_id, records, selectors)


def runs_in(trace_id: bytes, records: Sequence[Record], selectors: Sequence[SpanSelector]) -> list[Run]:
    """The runs of a trace to which nothing more will be added."""
    return examine(
        trace_id, records, TraceMemory(), Timing(final=Cause.ABANDONED, from_file=True), Rules(selectors=selectors)
    ).runs


def read_traces(
    paths: Sequence[Path], report: Report, progress: Progress | None = None
) -> Iterator[tuple[bytes, list[Record]]]:
    # A trace may be spread over any lines of any file. Sorting on disk keeps one trace at a time in memory.
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE parts (trace_id BLOB, records BLOB)")
        for path in paths:
            for batch in _batches(path, report):
                parts = [(trace_id, pack(records)) for trace_id, records in batch.traces.items()]
                scratch.executemany("INSERT INTO parts VALUES (?, ?)", parts)
        scratch.execute("CREATE INDEX parts_by_trace ON parts (trace_id)")
        [(total,)] = scratch.execute("SELECT count(DISTINCT trace_id) FROM parts")
        order = scratch.execute("SELECT trace_id FROM parts GROUP BY trace_id ORDER BY min(rowid)")
        for done, (trace_id,) in enumerate(order):
            if progress:
                progress(done, total)
            rows = scratch.execute("SELECT records FROM parts WHERE trace_id = ?", (trace_id,))
            yield trace_id, [record for (packed,) in rows for record in unpack(packed)]


def _batches(path: Path, report: Report) -> Iterator[Batch]:
    readable, unreadable = 0, 0
    for line, document in _documents(path):
        try:
            if isinstance(document, Undecodable):
                raise document
            batches = _decode(document)
        except Undecodable as error:
            unreadable += 1
            report(f"{path}: line {line}: {error}")
            continue
        readable += 1
        for batch in batches:
            if batch.rejected:
                report(f"{path}: line {line}: of its records, {batch.complaint}")
            yield batch
    if unreadable and not readable:
        raise UserError(f"{path}: nothing in it is OTLP JSON")


def _decode(document: object) -> list[Batch]:
    signals = [signal for signal in SIGNALS.values() if signal.is_in(document)]
    holds_other_otlp = isinstance(document, dict) and (not document or "resourceMetrics" in document)
    if not signals and not holds_other_otlp:
        raise Undecodable("expected an object with 'resourceSpans' or 'resourceLogs'")
    return [sort_by_trace(from_document(signal, document)) for signal in signals]


def _documents(path: Path) -> Iterator[tuple[int, object]]:
    """Each JSON value with the line where it starts, or an `Undecodable` in its place."""
    number = 0
    try:
        with _open(path) as text:
            lines = ((n, line) for n, line in enumerate(_bounded_lines(text), 1) if line is None or line.strip())
            head = list(islice(lines, 1))
            if head and not _REQUEST_LINE.match(head[0][1] or ""):
                head += islice(lines, 1)
            if head and (whole := _as_one_document(path, head)):
                number = head[0][0]
                yield from _values(whole + text.read(MAX_REQUEST_BYTES), number, cut=bool(text.read(1)))
                return
            for number, line in chain(head, lines):
                yield from (
                    _values(line.rstrip("\n").lstrip("\ufeff"), number) if line else [(number, Undecodable(_TOO_LONG))]
                )
    except (EOFError, zlib.error, gzip.BadGzipFile):
        yield number + 1, Undecodable("the gzip data is cut off or damaged from here on")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def _as_one_document(path: Path, head: list[tuple[int, str | None]]) -> str | None:
    """The first lines joined again if they open a pretty-printed document, and None if the file is JSON lines."""
    (first_number, first), (second_number, second) = head[0], head[-1]
    # Before a good line, a first one that looks like anything else is only damaged.
    if first is None or second is None or (len(head) > 1 and _REQUEST_LINE.match(second)):
        return None
    if "\0" in first:
        raise UserError(f"{path}: this is not UTF-8 text; OTLP JSON must be saved as UTF-8")
    if _LIST_OPENING.match(first.strip()):
        raise UserError(f"{path}: this is a JSON list; write one OTLP request a line, as jq -c '.[]' does")
    if len(head) > 1 and _PRETTY_OPENING.fullmatch(first.strip()):
        return first + "\n" * (second_number - first_number - 1) + second
    return None


@contextmanager
def _open(path: Path) -> Iterator[io.TextIOWrapper]:
    with Path("/dev/stdin" if str(path) == "-" else path).open("rb") as raw:
        source = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        with io.TextIOWrapper(source, encoding="utf-8-sig", errors="replace") as text:
            yield text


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
            yield at, Undecodable(_TOO_LONG if cut else describe_json_error(error))
            return
        yield line, value
    if cut:
        yield line, Undecodable(_TOO_LONG)
