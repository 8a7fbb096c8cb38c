"""Opening a file that may be compressed, with a look at its first bytes, which tell its format."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tracescore.receiver.decompression import STREAM_ERRORS, open_stream, stream_encoding

TOO_LONG = "longer than the limit of 64 MiB; save fewer spans in each line or request"

_HEAD_BYTES = 4096


class Lookahead(io.RawIOBase):
    """A stream whose first bytes are in `head`, and can still be read from it. A pipe cannot be rewound."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.head, self._stream = b"", stream
        self._error: Exception | None = None
        try:
            while len(self.head) < _HEAD_BYTES and (chunk := stream.read1(_HEAD_BYTES)):
                self.head += chunk
        except STREAM_ERRORS as error:
            # Raised when the reader gets that far, so that what comes before the damage is not lost.
            self._error = error
        self._unread = io.BytesIO(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._unread.readinto(buffer):
            return count
        if self._error:
            raise self._error
        return self._stream.readinto1(buffer)


@contextmanager
def open_decompressed(path: Path) -> Iterator[tuple[bytes, io.BufferedReader]]:
    """The content's first bytes, and a stream of all of it. `-` is standard input."""
    with Path("/dev/stdin" if str(path) == "-" else path).open("rb") as file:
        content = Lookahead(file)
        if encoding := stream_encoding(content.head):
            content = Lookahead(open_stream(encoding, io.BufferedReader(content)))
        yield content.head, io.BufferedReader(content)
