"""The process in which isolated scorers run. It is started with the number of its socket."""

import signal
import sys
from functools import lru_cache
from multiprocessing.connection import Connection

import msgpack

from tracescore.core.run.packing import unpack_run
from tracescore.core.score import Score, Subject, pack_scores
from tracescore.scorers.engine.scoring import guarded, to_score
from tracescore.scorers.manifests.measurement import Measurement

_load = lru_cache(maxsize=256)(Measurement.from_definition)


def _score(definition: str, packed_run: bytes) -> Score:
    measurement, run = _load(definition), unpack_run(packed_run)
    assert measurement.scorer
    # Left to the kernel, the alarm ends even code that never returns to Python, and even if the service has died.
    signal.setitimer(signal.ITIMER_REAL, measurement.header.time_limit)
    verdict = guarded(measurement, run, measurement.scorer.score)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return to_score(Subject.of(run), measurement, verdict)


def _serve(connection: Connection) -> None:
    while True:
        try:
            request = connection.recv_bytes()
            connection.send_bytes(pack_scores([_score(*msgpack.unpackb(request))]))
        except (EOFError, ConnectionError):
            return


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
