"""What a destination is, and the ways in which sending to one can go wrong."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from tracescore.common.clock import Clock
from tracescore.common.options import Options
from tracescore.core.score import Score

Trouble = Literal["unreachable", "throttled", "unauthorized", "storage"]


class Unavailable(Exception):
    """Nothing can be delivered just now. The same scores are sent again after a pause."""

    def __init__(self, trouble: Trouble, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.trouble, self.retry_after = trouble, retry_after


class Refused(Exception):
    """Sending the same again cannot help. With `divisible`, one score or the size of the batch may be the cause."""

    def __init__(self, message: str, *, divisible: bool = False) -> None:
        super().__init__(message)
        self.divisible = divisible


@dataclass
class Receipt:
    """The scores that a destination did not take. It took all the others."""

    refused: list[tuple[Score, str]] = field(default_factory=list)
    early: list[Score] = field(default_factory=list)
    """The destination does not have their traces yet."""


class Destination(ABC):
    wait_for_trace: float = 0.0
    """How long early scores are tried again before they are set aside."""

    @abstractmethod
    def send(self, scores: Sequence[Score]) -> Receipt:
        """Raises Unavailable or Refused, whose messages are logged and so must hold no secret.

        After a crash the same scores may come again.
        """


class DestinationSettings(Options):
    """One entry under `destinations`. Each kind adds a `type` and its own keys."""

    name: Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")] = Field(
        description="Names its backlog in the ledger and in metrics, so a renamed destination starts afresh."
    )
    explanations: bool | None = Field(None, description="Overrides the service's `explanations` setting.")

    @abstractmethod
    def open(self, clock: Clock) -> Destination: ...
