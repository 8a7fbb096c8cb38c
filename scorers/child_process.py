"""A process for code that may hang or crash, and the two ends of the socket to it.

Requests are pickled. Replies are JSON, since reading one must not run anything that the child chose.
"""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

LOAD_SECONDS = 60.0
"""For starting up and importing a scorer, which its own time limit does not cover."""
_MAX_REPLY_BYTES = 2**24
_STANDARD_ERROR = 2


class ChildEnded(Exception):
    """The child crashed, or was killed for taking too long."""

    def __init__(self, status: int, *, timed_out: bool) -> None:
        super().__init__(f"its process ended with status {status}")
        self.status, self.timed_out = status, timed_out


class ChildProcess:
    """Runs `python -m module`, which talks through `Parent`. Any thread may call `end`."""

    def __init__(self, module: str, environment: Mapping[str, str] | None = None) -> None:
        self._socket, theirs = socket.socketpair()
        self._replies, self._lock = self._socket.makefile("rb"), threading.Lock()
        with theirs:
            # What a scorer prints must not mix with results, and Ctrl-C is for the parent to handle.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,
                env={**os.environ, **(environment or {})},
                start_new_session=True,
            )

    def send(self, request: object) -> None:
        with self._ending_on_failure(LOAD_SECONDS):
            self._socket.sendall(pickle.dumps(request))

    def receive(self, seconds: float) -> Any:
        with self._ending_on_failure(seconds):
            return json.loads(self._replies.readline(_MAX_REPLY_BYTES))

    def end(self) -> int:
        """Kill it and whatever it has started. Returns its exit status."""
        with self._lock:
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                self._replies.close()
                self._socket.close()
            return self._process.wait()

    @contextmanager
    def _ending_on_failure(self, seconds: float) -> Iterator[None]:
        try:
            self._socket.settimeout(seconds)
            yield
        except (OSError, ValueError) as error:
            status = self.end()
            raise ChildEnded(status, timed_out=isinstance(error, TimeoutError) or status == -signal.SIGALRM) from None


class Parent:
    """The child's end."""

    def __init__(self) -> None:
        self._socket, self._pid = socket.socket(fileno=int(sys.argv[1])), os.getpid()
        self._socket.setblocking(True)
        # A scorer's own children must not hold the socket open, or a crash would look like a hang.
        self._socket.set_inheritable(False)
        os.register_at_fork(after_in_child=self._close_in_fork)

    def requests(self) -> Iterator[Any]:
        """Exits when the parent has gone, without waiting for threads that a scorer left running."""
        stream = self._socket.makefile("rb")
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                yield pickle.load(stream)
        os._exit(0)

    def reply(self, message: object) -> None:
        if os.getpid() != self._pid:
            os._exit(0)  # A scorer forked, and returned in both processes.
        with suppress(ConnectionError):
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _close_in_fork(self) -> None:
        if self._socket.fileno() >= 0:
            os.close(self._socket.detach())


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """In the child. Left to the kernel, the alarm ends even code that never returns to Python, or has no parent."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
