"""`tracescore score` on files of two sizes, and `tracescore --version`."""

import json
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from figures import Figure, tenfold
from rig import scratch_folder
from usage import MIB, peak_mib
from workloads import copies

from support.processes import clean_environment
from support.service import FULLSEND_MANIFEST, TRACESCORE
from support.telemetry import otlp_json, trace_request

RUNS = 1000
MAX_MEMORY_GROWTH = 1.5
"""One run is open at a time in both files, so memory should hardly grow."""
MAX_VERSION_SECONDS = 0.3


class Scored(NamedTuple):
    cpu_seconds: float
    peak_mib: float
    file_mib: float


def score_files() -> Iterator[Figure]:
    start_up, small, large = (_score(count) for count in (1, RUNS, 10 * RUNS))
    small_cpu, large_cpu = (each.cpu_seconds - start_up.cpu_seconds for each in (small, large))
    yield tenfold("runs in the file given to `score`, less starting up", RUNS, small_cpu, large_cpu)
    yield Figure(
        f"Peak memory of `score`, a file of {small.file_mib:.0f} MiB to one of {large.file_mib:.0f} MiB",
        large.peak_mib / small.peak_mib,
        "times",
        MAX_MEMORY_GROWTH,
        f"{small.peak_mib:.0f} MiB to {large.peak_mib:.0f} MiB",
    )


def version() -> Iterator[Figure]:
    def once() -> float:
        started = time.monotonic()
        subprocess.run([TRACESCORE, "--version"], check=True, capture_output=True)
        return time.monotonic() - started

    times, before = 9, _cpu_of_children()
    seconds = statistics.median(once() for _ in range(times))
    detail = f"{(_cpu_of_children() - before) / times:.2f} s of CPU"
    yield Figure(f"`--version`, median of {times}", seconds, "s", MAX_VERSION_SECONDS, detail)


def _score(count: int) -> Scored:
    with scratch_folder() as folder:
        runs, manifest, rows = folder / "runs.jsonl", folder / "manifest.yaml", folder / "rows.jsonl"
        expected = _write_runs(runs, count)
        manifest.write_text(FULLSEND_MANIFEST)
        cpu, peak = _run([TRACESCORE, "score", "--json", "--manifests", manifest, runs], rows)
        found = [(row["span_id"], row["name"], row["label"]) for row in map(json.loads, rows.read_text().splitlines())]
        assert sorted(found) == sorted(expected), "`score` gave wrong scores"
        return Scored(cpu, peak, runs.stat().st_size / MIB)


def _write_runs(path: Path, count: int) -> list[tuple[str, str, str]]:
    """Returns the right scores."""
    expected = []
    with path.open("w") as file:
        for run in islice(copies(tools=10), count):
            print(json.dumps(otlp_json(trace_request(run.spans))), file=file)
            expected += [(run.spans[-1].span_id.hex(), name, label) for name, label in run.labels.items()]
    return expected


def _run(command: list[object], output: Path) -> tuple[float, float]:
    """CPU seconds and peak MiB. The peak is watched, since the one in a child's rusage starts from its parent's."""
    before, peak, errors = _cpu_of_children(), 0.0, output.with_suffix(".log")
    with output.open("w") as out, errors.open("w") as err:
        process = subprocess.Popen(command, stdout=out, stderr=err, env=clean_environment())
    while process.poll() is None:
        peak = max(peak, peak_mib(process.pid))
        time.sleep(0.02)
    assert process.returncode == 0, errors.read_text()
    return _cpu_of_children() - before, peak


def _cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
