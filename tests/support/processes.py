"""Child processes that a test starts, waits for and ends."""

import os
import socket
import subprocess
import time
from contextlib import suppress

import requests

_handed_out = set()

http = requests.Session()
http.trust_env = False


def free_address():
    """A loopback address from below the ephemeral range, so that no outgoing connection can take it meanwhile."""
    for step in range(10_000):
        port = 20_000 + (os.getpid() * 97 + step) % 10_000
        with socket.socket() as probe, suppress(OSError):
            if port not in _handed_out:
                probe.bind(("127.0.0.1", port))
                _handed_out.add(port)
                return f"127.0.0.1:{port}"
    raise AssertionError("no free port")


def eventually(check, seconds=30, what=None):
    """The first true result of `check`. A connection that fails counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(requests.RequestException):
            if result := check():
                return result
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or check}"
        time.sleep(0.05 if seconds <= 30 else 0.25)


def clean_environment(**extra):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("OTEL_", "TRACE"))}
    return inherited | {"no_proxy": "127.0.0.1,localhost"} | {key: str(value) for key, value in extra.items()}


class Server:
    """A process that is ready when `ready_url` answers. It can be killed and started again."""

    def __init__(self, name, folder, command, ready_url, env=None, start_seconds=60):
        self.folder, self.log_path = folder, folder / f"{name}.log"
        self.command, self.env = list(map(str, command)), clean_environment(**env or {})
        self._ready_url, self._start_seconds = ready_url, start_seconds
        self.process = None

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(self.command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        try:
            eventually(self._is_ready, self._start_seconds, f"{self.command[0]} to start")
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def terminate(self):
        self.process.terminate()
        return self.process.wait(30)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _is_ready(self):
        assert self.process.poll() is None, f"{self.command[0]} ended:\n{self.log()[-3000:]}"
        return self._answers()

    def _answers(self):
        return http.get(self._ready_url, timeout=5).status_code < 500
