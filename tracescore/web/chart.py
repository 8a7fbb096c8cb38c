"""Where the marks of a pass-rate chart go. The template draws them."""

from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from tracescore.web.documents import Document, timestamp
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
    until: str
    """The end of its step."""


class Tick(NamedTuple):
    x: float
    text: str


class Chart(NamedTuple):
    floor: float
    """The lowest rate on the axis: high enough that a fall of a few points shows."""
    marks: list[Mark]
    lines: list[list[Mark]]
    """Broken wherever a step has no rate."""
    slot_width: float
    ticks: list[Tick]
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
        until = timestamp(datetime.fromisoformat(point["start"]).timestamp() + window.step)
        return Mark(slot, x, height_of(point["pass_rate"]), height_of(high), height_of(low), point, until)

    marks = [mark(point) for point in rated]
    stretches = groupby(enumerate(marks), key=lambda pair: pair[1].slot - pair[0])
    lines = [[each for _, each in stretch] for _, stretch in stretches]
    return Chart(floor, marks, lines, slot_width, _ticks(since, window))


def _ticks(since: str, window: Window) -> list[Tick]:
    """At round times. One at midnight gives the date."""
    starts = [datetime.fromisoformat(since) + timedelta(seconds=slot * window.step) for slot in range(window.steps)]
    return [
        Tick(round(slot * WIDTH / window.steps, 1), f"{start:%H:%M}" if start.hour else f"{start:%b} {start.day}")
        for slot, start in enumerate(starts)
        if start.timestamp() % window.tick == 0
    ]


def _slot(point: Document, since: str, window: Window) -> int:
    elapsed = datetime.fromisoformat(point["start"]) - datetime.fromisoformat(since)
    return int(elapsed.total_seconds()) // window.step
