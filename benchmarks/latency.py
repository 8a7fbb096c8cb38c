"""From the acknowledgement of a run's root to the arrival of its last score, less the settle time."""

import statistics
import time
from collections.abc import Iterator
from itertools import islice

from cost import TOOLS
from figures import Figure
from rig import SETTLE_SECONDS, serving
from workloads import as_protobuf, copies, groups, interleaved

RUNS, RUNS_A_REQUEST, PAUSE_SECONDS = 2000, 10, 0.03
MAX_P99_MS = 250


def past_settle_time() -> Iterator[Figure]:
    acknowledged: dict[bytes, float] = {}
    with serving() as rig:
        for runs in groups(rig.scorecard.expecting(islice(copies(tools=TOOLS), RUNS)), RUNS_A_REQUEST):
            rig.send(as_protobuf(list(interleaved(runs))))
            acknowledged.update(dict.fromkeys([run.spans[-1].span_id for run in runs], time.monotonic()))
            time.sleep(PAUSE_SECONDS)
    delays = [(rig.scorecard.arrivals[root] - at - SETTLE_SECONDS) * 1000 for root, at in acknowledged.items()]
    rate = RUNS / (max(acknowledged.values()) - min(acknowledged.values()))
    detail = f"median {statistics.median(delays):.0f} ms, at {rate:.0f} runs a second"
    yield Figure("p99 past the settle time", statistics.quantiles(delays, n=100)[-1], "ms", MAX_P99_MS, detail)
