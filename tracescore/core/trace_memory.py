"""What is remembered of a trace after spans have left the buffer."""

from dataclasses import dataclass, field
from typing import Self

import msgpack


@dataclass(slots=True)
class TraceMemory:
    closed: set[bytes] = field(default_factory=set)
    """Ids of the spans of closed runs, and of late spans."""
    missing_parent_ids: set[bytes] = field(default_factory=set)
    """Parent ids that a rootless run was still waiting for."""
    under_local_root: set[bytes] = field(default_factory=set)
    """Ids of spans between a local root and any agent: an agent span that turns up under one is a root."""
    parents_of_closed_agents: set[bytes] = field(default_factory=set)
    """Ids of spans whose child agents were closed, or children evicted, first. A run that holds one is incomplete."""
    rootless: bool = False
    """The trace has had its one skip for spans without a root."""

    def __bool__(self) -> bool:
        return bool(
            self.closed
            or self.missing_parent_ids
            or self.under_local_root
            or self.parents_of_closed_agents
            or self.rootless
        )

    def update(self, other: Self) -> None:
        self.closed |= other.closed
        self.missing_parent_ids |= other.missing_parent_ids
        self.under_local_root |= other.under_local_root
        self.parents_of_closed_agents |= other.parents_of_closed_agents
        self.rootless |= other.rootless

    def pack(self) -> bytes:
        return msgpack.packb(
            (
                list(self.closed),
                list(self.missing_parent_ids),
                list(self.under_local_root),
                list(self.parents_of_closed_agents),
                self.rootless,
            )
        )

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        closed, missing, under_local_root, parents_of_closed_agents, rootless, *_ = msgpack.unpackb(packed)
        return cls(set(closed), set(missing), set(under_local_root), set(parents_of_closed_agents), rootless)
