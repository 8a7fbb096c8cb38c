"""Memory and disk over time at a light, steady rate, with everything set to expire after a minute."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from cost import TOOLS
from figures import Figure
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from rig import PATIENCE, Rig, serving
from usage import MIB
from workloads import as_protobuf, copies, interleaved

from support.processes import eventually

MINUTES = 20
"""Targets apply only to a soak this long: some things expire no sooner than five minutes after a start."""
SHORT_RUNS_A_SECOND = 18
LONG_RUN_SECONDS = 45
MAX_GROWTH = 1.03
SETTINGS = {
    "TRACESCORE_RETENTION": "60s",
    "TRACESCORE_KEEP_RUNS_FOR": "60s",
    "TRACESCORE_REMEMBER_CLOSED_FOR": "60s",
    "TRACESCORE_ABANDON_AFTER": "20s",
}


class Sample(NamedTuple):
    """In MiB."""

    memory: float
    databases: float
    rows_files: float
    """These have no target, since they are bounded by rotation and not by retention."""


def soak(minutes: int) -> Iterator[Figure]:
    seconds, samples = 60 * minutes, list[Sample]()
    with serving(env=SETTINGS) as rig:
        started = time.monotonic()
        for second, spans in enumerate(_traffic(rig, seconds), start=1):
            rig.send(as_protobuf(spans))
            time.sleep(max(started + second - time.monotonic(), 0))
            if second <= seconds:
                samples.append(now := _sample(rig))
                if second % 60 == 0:
                    detail = f"databases {now.databases:.1f} MiB, rows files {now.rows_files:.1f} MiB"
                    yield Figure(f"Memory at minute {second // 60}", now.memory, "MiB", detail=detail)
        eventually(lambda: rig.service.metric("tracescore_open_traces") == 0, PATIENCE, "the buffer to empty")
        abandoned = rig.service.metric("tracescore_runs_closed_total", cause="abandoned")
        assert abandoned == seconds, f"{abandoned} runs were closed as abandoned, not {seconds}"
    at_most = MAX_GROWTH if minutes >= MINUTES else None
    yield _growth("Memory", [sample.memory for sample in samples], at_most)
    yield _growth("Databases on disk", [sample.databases for sample in samples], at_most)


def _traffic(rig: Rig, seconds: int) -> Iterator[list[Span]]:
    """Each second: short runs, the start of a long run that then adds a span a second, and a run without its root."""
    short_runs = rig.scorecard.expecting(copies(tools=TOOLS))
    long_runs = rig.scorecard.expecting(copies(tools=LONG_RUN_SECONDS - 3))
    abandoned_runs, due = copies(tools=TOOLS), defaultdict[int, list[Span]](list)
    for second in range(seconds):
        for delay, span in enumerate(next(long_runs).spans):
            due[second + delay].append(span)
        short = interleaved(islice(short_runs, SHORT_RUNS_A_SECOND))
        yield [*due.pop(second), *short, *next(abandoned_runs).spans[:-1]]
    yield from due.values()


def _sample(rig: Rig) -> Sample:
    databases = rows_files = 0
    for path in rig.service.data_dir.iterdir():
        # Rotation may rename a file between the listing and the look at it.
        with suppress(FileNotFoundError):
            if ".jsonl" in path.name:
                rows_files += path.stat().st_size
            else:
                databases += path.stat().st_size
    return Sample(rig.usage.memory_mib(), databases / MIB, rows_files / MIB)


def _growth(what: str, sizes: list[float], at_most: float | None) -> Figure:
    quarter = len(sizes) // 4
    third, last = statistics.mean(sizes[-2 * quarter : -quarter]), statistics.mean(sizes[-quarter:])
    detail = f"{third:.1f} MiB to {last:.1f} MiB"
    return Figure(f"{what}, mean of the last quarter against the third", last / third, "times", at_most, detail)
