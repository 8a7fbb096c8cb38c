"""Which messages an open trace still needs."""

from array import array
from collections.abc import Sequence
from itertools import compress

from tracescore.core.otlp.records import Record


class TraceOffsets:
    """The offset of each of a trace's buffered records, oldest first.

    A record is known by its hash, since the buffer may reorder records and drop repeats. Two that share a hash keep
    each other's offsets, which costs a longer replay and loses nothing.
    """

    __slots__ = ("_hashes", "_offsets")

    def __init__(self) -> None:
        self._hashes, self._offsets = array("q"), array("q")

    def add(self, offset: int, records: Sequence[Record]) -> None:
        self._hashes.extend([hash(encoded) for _, encoded in records])
        self._offsets.extend([offset] * len(records))

    def keep_only(self, records: Sequence[Record]) -> None:
        needed = {hash(encoded) for _, encoded in records}
        kept = [each in needed for each in self._hashes]
        self._hashes = array("q", compress(self._hashes, kept))
        self._offsets = array("q", compress(self._offsets, kept))

    def oldest(self) -> int:
        return self._offsets[0]
