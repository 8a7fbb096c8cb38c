"""Running scorers in worker processes, where one that hangs or crashes can be ended."""

import signal
import subprocess
import sys
import threading
from multiprocessing import Pipe

import msgpack

from tracescore.core.run import Run
from tracescore.core.run.packing import pack_run
from tracescore.core.score import Verdict, unpack_scores
from tracescore.scorers.manifests.measurement import Measurement

MAX_WORKERS = 3
LOAD_SECONDS = 60.0
"""For starting up and importing a scorer, which its own time limit does not cover."""
_STANDARD_ERROR = 2


class Workers:
    """Processes start when they are first needed. Thread-safe."""

    def __init__(self) -> None:
        self._turns = threading.BoundedSemaphore(MAX_WORKERS)
        self._idle: list[_Worker] = []
        self._all: set[_Worker] = set()
        self._lock = threading.Lock()

    def score(self, measurement: Measurement, run: Run) -> Verdict:
        with self._turns:
            worker = self._take()
            verdict = worker.score(measurement, run)
            with self._lock:
                self._idle.append(worker)
            return verdict

    def close(self) -> None:
        with self._lock:
            for worker in self._all:
                worker.end()

    def _take(self) -> "_Worker":
        with self._lock:
            while self._idle:
                if (worker := self._idle.pop()).alive:
                    return worker
                self._all.discard(worker)
            self._all.add(worker := _Worker())
            return worker


class _Worker:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            # What a scorer prints must not mix with results, and Ctrl-C is for the parent to handle.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tracescore.scorers.engine.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def score(self, measurement: Measurement, run: Run) -> Verdict:
        limit = measurement.header.time_limit
        try:
            self._connection.send_bytes(msgpack.packb((measurement.definition, pack_run(run))))
            if self._connection.poll(LOAD_SECONDS + limit):
                [score] = unpack_scores(self._connection.recv_bytes())
                return Verdict(score.label, score.explanation, score.value, score.reason, score.details)
            self.end()
        except (EOFError, OSError):
            if (status := self.end()) != -signal.SIGALRM:
                return Verdict.errored(f"the scorer's process ended with status {status}", reason="scorer_crashed")
        return Verdict.errored(f"the scorer did not finish within {limit:g} s", reason="scorer_timeout")

    def end(self) -> int:
        self._process.kill()
        return self._process.wait()
