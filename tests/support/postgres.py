"""The real PostgreSQL, on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from support.processes import eventually, free_address

PASSWORD = "ledger-secret"


@contextmanager
def scratch_schema(server_url):
    """The URL of a new, empty schema."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    yield f"{server_url}?options=-csearch_path%3D{name}"


class Postgres:
    """It refuses to run as root, so root runs it as `nobody`, in a folder that this user can reach."""

    def __init__(self):
        servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        assert servers, "Debian's postgresql package is needed for this suite; see CONTRIBUTING.md"
        self._bin, self.address = servers[-1].parent, free_address()
        self.url = f"postgresql://tracescore:{PASSWORD}@{self.address}/postgres"
        self._user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="tracescore-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, "nobody")
        options = ["--username=tracescore", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        assert self._run("initdb", *options, "--no-locale", "--no-sync", "data").wait() == 0, self._log()
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        host, port = self.address.split(":")
        self.process = self._run("postgres", "-D", "data", "-h", host, "-p", port, "-k", "")
        eventually(self._answers, 60, "PostgreSQL to start")

    def crash(self):
        """An immediate shutdown: connections are cut, and the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(60)

    def _run(self, program, *arguments):
        with (self._folder / "log").open("ab") as log:
            command = [self._bin / program, *arguments]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._user)

    def _log(self):
        return (self._folder / "log").read_text()[-3000:]

    def _answers(self):
        assert self.process.poll() is None, self._log()
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


def query(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []
