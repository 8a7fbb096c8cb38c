import subprocess
import sys
from contextlib import closing

import pytest

from support.telemetry import genai_trace, write_traces
from tracescore.receiver.buffer.store import BufferStore
from tracescore.store import sqlite
from tracescore.store.ledger import Ledger

FULL = 2


@pytest.mark.parametrize("open_store", [Ledger, lambda folder, _: BufferStore(folder)], ids=["ledger", "buffer"])
def test_every_commit_is_synced_to_disk(open_store, tmp_path, clock, monkeypatch):
    """A kill cannot show this, since the kernel still writes what it was given. Only a power cut would."""
    connect, connections = sqlite.sqlite3.connect, []

    def remember(*arguments, **options):
        connections.append(connect(*arguments, **options))
        return connections[-1]

    monkeypatch.setattr(sqlite.sqlite3, "connect", remember)
    with closing(open_store(tmp_path, clock)):
        assert {connection.execute("PRAGMA synchronous").fetchone()[0] for connection in connections} == {FULL}


def test_scoring_a_file_does_not_import_sqlalchemy(tmp_path):
    write_traces(tmp_path / "runs.jsonl", [genai_trace()])
    program = "from tracescore.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, "score", tmp_path / "runs.jsonl"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "tracescore.core.score" in imports
    assert "sqlalchemy" not in imports
