"""`eval-measure-ledger.txt` and the rows beside it, either of which fullsend may have begun."""

import fcntl
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tracescore.common.errors import StorageError, UserError
from tracescore.core.score import Score
from tracescore.exporter.destination import RetryableSendError
from tracescore.exporter.destinations.jsonl import FILE_NAME, JsonlFile

LEDGER_FILE = "eval-measure-ledger.txt"


class Slot(NamedTuple):
    """One measurement of one run, which gets one row at most."""

    trace_id: str
    name: str
    version: str
    span_id: str
    first_in_trace: bool

    @property
    def short_line(self) -> str:
        """As fullsend writes it. Another run of the same trace gets a long line, which adds its span id."""
        return f"{self.trace_id}|{self.name}|{self.version}"


class ResultsFolder:
    """What a folder held when it was read. A row counts without its line, since a crash can come between the two."""

    def __init__(self, folder: Path) -> None:
        self._ledger_path, self._rows_path = folder / LEDGER_FILE, folder / FILE_NAME
        ledger, rows = _read(self._ledger_path), _read(self._rows_path)
        self._lines = {line.strip() for line in ledger.split("\n")}
        self._spans_with_rows = defaultdict[str, list[str]](list)
        for short_line, span_id in filter(None, map(_identify, rows.split("\n"))):
            self._spans_with_rows[short_line].append(span_id)
        self._ledger_lacks_newline = bool(ledger.rpartition("\n")[2])
        self._whole_row_lacks_newline = bool(_identify(rows.rpartition("\n")[2]))

    def holds(self, slot: Slot) -> bool:
        return self._line(slot) in self._lines or self._has_row(slot)

    def add(self, results: Mapping[Slot, Score | None]) -> list[Score]:
        """Write the rows that are new, and then every missing line. Call it once, with the folder locked."""
        new = {slot: score for slot, score in results.items() if score and not self.holds(slot)}
        lines = [self._line(slot) for slot in results if slot in new or self._has_row(slot)]
        if new:
            if self._whole_row_lacks_newline:
                _append(self._rows_path, "\n")  # Or it would be cut off as a torn row.
            JsonlFile(self._rows_path.parent, rotate_bytes=sys.maxsize).send(list(new.values()))
        if text := "".join(f"{line}\n" for line in lines if line not in self._lines):
            _append(self._ledger_path, "\n" + text if self._ledger_lacks_newline else text)
        return list(new.values())

    def _line(self, slot: Slot) -> str:
        long_line = f"{slot.short_line}|{slot.span_id}"
        # The short line may have been written for a run in another file, or for a later one. Its row tells which.
        owner = next(iter(self._spans_without_long_lines(slot)), "") if slot.short_line in self._lines else ""
        takes_short_line = slot.span_id == owner if owner else slot.first_in_trace
        return slot.short_line if takes_short_line and long_line not in self._lines else long_line

    def _has_row(self, slot: Slot) -> bool:
        # fullsend gives no span id in the row for a scorer that it does not know.
        unplaced = self._line(slot) == slot.short_line and "" in self._spans_without_long_lines(slot)
        return unplaced or slot.span_id in self._spans_with_rows[slot.short_line]

    def _spans_without_long_lines(self, slot: Slot) -> list[str]:
        spans = self._spans_with_rows[slot.short_line]
        return [span_id for span_id in spans if f"{slot.short_line}|{span_id}" not in self._lines]


def record(folder: Path, results: Mapping[Slot, Score | None]) -> list[Score]:
    """Returns the scores that were new. A slot without a score gets its line if it has a row already."""
    try:
        if any(results.values()):
            folder.mkdir(parents=True, exist_ok=True)
        elif not folder.exists():
            return []
        with _locked(folder):
            return ResultsFolder(folder).add(results)
    except RetryableSendError as error:
        raise StorageError(str(error)) from None
    except OSError as error:
        raise StorageError(f"cannot write {error.filename or folder}: {error.strerror}") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so that it leaves no file behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _read(path: Path) -> str:
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise UserError(f"{path}: a symbolic link or not a plain file; remove it, or give another --out-dir")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def _identify(line: str) -> tuple[str, str] | None:
    """A row's short ledger line and span id, or None for a line that is no row."""
    try:
        row = json.loads(line)
        return f"{row['trace_id']}|{row['name']}|{row['version']}", str(row.get("span_id") or "")
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def _append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(text)
