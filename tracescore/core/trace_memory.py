"""What is remembered of a trace after spans have left the buffer."""

from dataclasses import dataclass, field
from typing import Self

import msgpack


@dataclass(slots=True)
class TraceMemory:
    closed: set[bytes] = field(default_factory=set)
    """Ids of the spans of closed runs, and of late spans."""
    lacked: set[bytes] = field(default_factory=set)
    """Parent ids that a rootless run was still waiting for."""
    anchors: set[bytes] = field(default_factory=set)
    """Ids of spans between a local root and any agent: an agent span that turns up under one is a root."""
    bereft: set[bytes] = field(default_factory=set)
    """Ids of spans whose child agents were closed without them. A run that holds one is incomplete."""
    rootless: bool = False
    """The trace has had its one skip for spans without a root."""

    def __bool__(self) -> bool:
        return bool(self.closed or self.lacked or self.anchors or self.bereft or self.rootless)

    def update(self, other: Self) -> None:
        self.closed |= other.closed
        self.lacked |= other.lacked
        self.anchors |= other.anchors
        self.bereft |= other.bereft
        self.rootless |= other.rootless

    def pack(self) -> bytes:
        return msgpack.packb(
            (list(self.closed), list(self.lacked), list(self.anchors), list(self.bereft), self.rootless)
        )

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        closed, lacked, anchors, bereft, rootless = msgpack.unpackb(packed)
        return cls(set(closed), set(lacked), set(anchors), set(bereft), rootless)
