"""The binary files of the Collector's `file` exporter: messages, each after its length in four big-endian bytes.

A message is an OTLP request in protobuf or JSON, and may be compressed with zstd by itself.
"""

import io
from collections.abc import Iterator

from tracescore.receiver.decompression import Corrupt, TooLarge, decompress, stream_encoding
from tracescore.receiver.files.streams import TOO_LONG
from tracescore.receiver.otlp.signals import MAX_REQUEST_BYTES, Undecodable

_LENGTH_BYTES = 4
# Text does not read as a length in this range, even after a few NULs: its first byte is a tab or higher.
_FIRST_LENGTHS = range(16, ord("\t") << 24)


def matches(head: bytes) -> bool:
    length, message = int.from_bytes(head[:_LENGTH_BYTES]), head[_LENGTH_BYTES:]
    return length in _FIRST_LENGTHS and (message.startswith((b"\n", b"{")) or stream_encoding(message) == "zstd")


def messages(stream: io.BufferedReader) -> Iterator[bytes | Undecodable]:
    """Each message, decompressed, or an `Undecodable` in its place."""
    while prefix := stream.read(_LENGTH_BYTES):
        length = int.from_bytes(prefix)
        message = stream.read(min(length, MAX_REQUEST_BYTES))
        found = len(message) + _skip(stream, length - len(message))
        if not length or found < length:
            yield Undecodable("the file is cut off or damaged from here on")
            return
        yield Undecodable(TOO_LONG) if length > MAX_REQUEST_BYTES else _decompressed(message)


def _decompressed(message: bytes) -> bytes | Undecodable:
    try:
        return decompress("zstd", message, MAX_REQUEST_BYTES) if stream_encoding(message) == "zstd" else message
    except TooLarge:
        return Undecodable(TOO_LONG)
    except Corrupt:
        return Undecodable("its zstd data is cut off or damaged")


def _skip(stream: io.BufferedReader, count: int) -> int:
    """Returns how many bytes there were to skip."""
    skipped = 0
    while skipped < count and (chunk := stream.read(min(count - skipped, 2**20))):
        skipped += len(chunk)
    return skipped
