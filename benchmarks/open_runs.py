"""Many runs at once whose roots have not come yet. In the end every root is sent, and every run must score right."""

import time
from collections.abc import Iterator
from itertools import islice

from figures import Figure, tenfold
from rig import Rig, serving
from senders import over_grpc, send_all
from workloads import as_protobuf, copies, groups, requests_of

RUNS, RUNS_A_REQUEST = 100_000, 200
MAX_MIB, MAX_RESTART_SECONDS = 300, 10


def memory_and_scaling() -> Iterator[Figure]:
    with serving() as rig:
        rig.warm_up()
        before = rig.usage.cpu_seconds()
        rig.cpu_to_score(_open(rig, RUNS // 10))
        small = rig.usage.cpu_seconds() - before
    with serving() as rig:
        rig.warm_up()
        idle, before = rig.usage.memory_mib(), rig.usage.cpu_seconds()
        roots = _open(rig, RUNS)
        memory = rig.usage.memory_mib()
        rig.cpu_to_score(roots)
        large, peak = rig.usage.cpu_seconds() - before, rig.usage.peak_mib()
    detail = f"{idle:.0f} MiB when idle, peak {peak:.0f} MiB once all have ended"
    yield Figure(f"Memory with {RUNS:,} open runs", memory, "MiB", MAX_MIB, detail)
    yield tenfold("open runs, opened and then scored", RUNS // 10, small, large)


def restart() -> Iterator[Figure]:
    with serving() as rig:
        roots = _open(rig, RUNS)
        # The kill comes first, while the journal is at its fullest.
        for how, stop in (("kill -9", rig.service.kill), ("SIGTERM", rig.service.terminate)):
            stop()
            started = time.monotonic()
            rig.service.start()
            seconds, detail = time.monotonic() - started, f"{rig.usage.cpu_seconds():.1f} s of CPU"
            yield Figure(f"Ready after {how}, with {RUNS:,} open runs", seconds, "s", MAX_RESTART_SECONDS, detail)
        send_all(over_grpc(rig.service.grpc), roots)


def _open(rig: Rig, count: int) -> list[bytes]:
    """Sends five spans of each run, and returns the requests that hold the roots."""
    bodies, roots = [], []
    for runs in groups(rig.scorecard.expecting(islice(copies(tools=3), count)), RUNS_A_REQUEST):
        bodies.append(as_protobuf([span for run in runs for span in run.spans[:-1]]))
        roots += [run.spans[-1] for run in runs]
    for body in bodies:
        rig.send(body)
    return requests_of(roots)
