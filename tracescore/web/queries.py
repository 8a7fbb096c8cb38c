"""What the query string of each view may hold. The page and the API take the same."""

import base64
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from tracescore.common.options import Options
from tracescore.core.dimensions import as_value
from tracescore.store.ledger.score_counts import HOUR


class Window(NamedTuple):
    title: str
    step: int
    steps: int

    def start(self, now: float) -> int:
        """Steps are aligned to UTC, and the last is the one in progress."""
        return (int(now // self.step) + 1 - self.steps) * self.step


WINDOWS = {
    "24h": Window("24 hours", HOUR, 24),
    "7d": Window("7 days", 6 * HOUR, 28),
    "30d": Window("30 days", 24 * HOUR, 30),
}


def cursor_at(position: Sequence[object]) -> str:
    return base64.urlsafe_b64encode(json.dumps(position).encode()).decode()


def _position(cursor: str) -> Any:
    try:
        return json.loads(base64.urlsafe_b64decode(cursor))
    except (ValueError, RecursionError):
        raise ValueError("expected the `next` of an earlier answer") from None


def _hex_id(digits: int) -> AfterValidator:
    def check(text: str) -> str:
        text = text.strip().lower()
        if not 0 < len(text) <= digits or text.strip("0123456789abcdef"):
            raise ValueError(f"expected {digits} hexadecimal digits")
        return text.zfill(digits)  # Jaeger leaves out leading zeros.

    return AfterValidator(check)


Text = Annotated[str, StringConstraints(max_length=1024, pattern=r"^[^\x00]*$")]
DimensionValue = Annotated[Text, AfterValidator(as_value)]
Number = Annotated[int, Field(ge=0, lt=2**63)]
WindowName = Literal["24h", "7d", "30d"]
TraceId = Annotated[str, _hex_id(32)]
_CURSOR = BeforeValidator(_position)


class PagedQuery(Options):
    limit: int = Field(50, ge=1, le=200)


class SlicedQuery(Options):
    """Takes a parameter for each of the service's dimensions, as in `?environment=prod`."""

    dimensions: dict[str, DimensionValue] = Field(default_factory=dict)


class TrendsQuery(PagedQuery, SlicedQuery):
    window: WindowName = "24h"
    agent: Text | None = None
    name: Text | None = None
    cursor: Annotated[tuple[Text, Text, Text] | None, _CURSOR] = None


class FailuresQuery(PagedQuery, SlicedQuery):
    window: WindowName | None = None
    agent: Text | None = None
    name: Text | None = None
    version: Text | None = None
    label: Literal["fail", "error", "skip"] | None = None
    reason: Text | None = None
    cursor: Annotated[tuple[float, Number] | None, _CURSOR] = None


class TraceQuery(PagedQuery):
    trace_id: TraceId
    cursor: Annotated[tuple[Text, Text, Text] | None, _CURSOR] = None


class RunQuery(PagedQuery):
    trace_id: TraceId
    span_id: Annotated[str, _hex_id(16)] = ""
    cursor: Annotated[tuple[Number], _CURSOR] = (0,)


def parse_query(model: type[Options], given: Mapping[str, str], dimensions: Collection[str]) -> Options:
    """`dimensions` are the names of the service's. Raises ValidationError."""
    if not issubclass(model, SlicedQuery):
        return model.model_validate(given)
    wanted = {name: value for name, value in given.items() if name in dimensions}
    return model.model_validate({"dimensions": wanted} | {key: given[key] for key in given if key not in wanted})
