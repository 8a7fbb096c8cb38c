"""Where the marks of a pass-rate chart go. The template draws them."""

from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from tracescore.web.documents import Document
from tracescore.web.queries import Window

WIDTH, HEIGHT = 360, 44
_FLOORS = (0.9, 0.75, 0.5, 0.0)


class Mark(NamedTuple):
    slot: int
    x: float
    y: float
    top: float
    bottom: float
    point: Document


class Chart(NamedTuple):
    floor: float
    """The lowest rate on the axis: high enough that a fall of a few points shows."""
    marks: list[Mark]
    lines: list[list[Mark]]
    """Broken wherever a step has no rate."""
    slot_width: float
    width: int = WIDTH
    height: int = HEIGHT


def chart_of(points: list[Document], since: str, window: Window) -> Chart:
    rated = [point for point in points if point["interval"] and _slot(point, since, window) < window.steps]
    lowest = min((point["interval"][0] for point in rated), default=0.0)
    floor = next(floor for floor in _FLOORS if floor <= lowest)
    slot_width = WIDTH / window.steps

    def height_of(rate: float) -> float:
        return round(HEIGHT * (1 - rate) / (1 - floor), 1)

    def mark(point: Document) -> Mark:
        slot, (low, high) = _slot(point, since, window), point["interval"]
        x = round((slot + 0.5) * slot_width, 1)
        return Mark(slot, x, height_of(point["pass_rate"]), height_of(high), height_of(low), point)

    marks = [mark(point) for point in rated]
    stretches = groupby(enumerate(marks), key=lambda pair: pair[1].slot - pair[0])
    return Chart(floor, marks, [[each for _, each in stretch] for _, stretch in stretches], slot_width)


def _slot(point: Document, since: str, window: Window) -> int:
    elapsed = datetime.fromisoformat(point["start"]) - datetime.fromisoformat(since)
    return int(elapsed.total_seconds()) // window.step
