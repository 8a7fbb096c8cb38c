"""How the service's CPU time grows with ten times the size."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from figures import Figure, tenfold
from rig import Rig, serving
from workloads import Run, copies, copy_of, fullsend_shape, interleaved, requests_of

from support.processes import http
from support.telemetry import REMOTE, SERVER, new_id

SPANS, RUNS_IN_A_TRACE, ROWS = 10_000, 1000, 20_000
"""The smaller sizes."""
SMALL_REPEATS = 3
"""CPU time is counted in steps of 10 ms, which is coarse for one small case."""
MAX_HEALTH_SECONDS = 1


def spans_in_a_run() -> Iterator[Figure]:
    for layout, chain in (("flat", False), ("as one chain", True)):
        # The three are the root, the agent and the sandbox.
        small_run, large_run = (fullsend_shape(spans - 3, chain=chain) for spans in (SPANS, 10 * SPANS))
        with serving() as rig:
            rig.warm_up()
            small = statistics.mean(_cpu(rig, [copy_of(small_run)]) for _ in range(SMALL_REPEATS))
            large, peak = _cpu(rig, [copy_of(large_run)]), rig.usage.peak_mib()
            # Apart, so that answering the probes is not counted as scoring.
            bodies = requests_of(interleaved(rig.scorecard.expecting([copy_of(large_run)])))
            slowest = _slowest_health_check(rig, partial(rig.cpu_to_score, bodies))
        yield tenfold(f"spans in a run, {layout}", SPANS, small, large)
        what = f"a run of {10 * SPANS:,} spans, {layout}"
        yield Figure(f"Slowest `/healthz` with {what}", slowest, "s", MAX_HEALTH_SECONDS)
        yield Figure(f"Peak memory with {what}", peak, "MiB")


def runs_in_a_trace() -> Iterator[Figure]:
    with serving() as rig:
        rig.warm_up()
        small = statistics.mean(_cpu(rig, _one_trace(RUNS_IN_A_TRACE)) for _ in range(SMALL_REPEATS))
        large = _cpu(rig, _one_trace(10 * RUNS_IN_A_TRACE))
    yield tenfold("runs in a trace", RUNS_IN_A_TRACE, small, large)


def rows_in_the_ledger() -> Iterator[Figure]:
    """The runs are as small as can be, so that recording their two scores is much of the work."""
    runs = copies(tools=2)
    with serving() as rig:
        rig.warm_up()
        first = _cpu(rig, list(islice(runs, ROWS // 2)))
        rest = _cpu(rig, list(islice(runs, 9 * ROWS // 2)))
    yield tenfold("rows written to the ledger", ROWS, first, first + rest)


def _cpu(rig: Rig, runs: list[Run]) -> float:
    return rig.cpu_to_score(requests_of(interleaved(rig.scorecard.expecting(runs))))


def _one_trace(count: int) -> list[Run]:
    """Runs that one caller in another process has started."""
    runs, trace_id, caller = list(islice(copies(tools=3), count)), new_id(16), new_id()
    for run in runs:
        root = run.spans[-1]
        root.parent_span_id, root.kind, root.flags = caller, SERVER, REMOTE
        for span in run.spans:
            span.trace_id = trace_id
    return runs


def _slowest_health_check(rig: Rig, work: Callable[[], object]) -> float:
    done = threading.Event()

    def probe() -> float:
        slowest = 0.0
        while not done.wait(0.02):
            started = time.monotonic()
            http.get(f"http://{rig.service.admin}/healthz", timeout=60).raise_for_status()
            slowest = max(slowest, time.monotonic() - started)
        return slowest

    with ThreadPoolExecutor(1) as prober:
        result = prober.submit(probe)
        try:
            work()
        finally:
            done.set()
        return result.result()
