"""From version 1, as the real 0.1.0 wrote it. The cluster suite runs these on PostgreSQL too."""

import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
import requests
from pydantic import SecretStr
from sqlalchemy import inspect
from structlog.testing import capture_logs

from support.commands import json_lines, tracescore
from support.old_ledger import restore_old_ledger
from support.postgres import scratch_schema
from support.processes import eventually, http
from support.scores import a_score
from support.service import Tracescore
from support.telemetry import EPOCH_NS
from tracescore.common.errors import UserError
from tracescore.common.logs import configure_logging
from tracescore.core.score import Kind
from tracescore.store.ledger import Entry, Ledger, migrations
from tracescore.store.ledger.score_search import ScoreSearch
from tracescore.web.documents import Documents

KILLED_ON_THE_WAY = """
import os, pathlib, signal, sys, time, pydantic, structlog
from tracescore.store.ledger import Ledger

def kill(_, __, line):
    if "marking" in line["event"]:
        os.kill(os.getpid(), signal.SIGKILL)
    return ""

structlog.configure(processors=[kill])
location = sys.argv[1]
Ledger(pydantic.SecretStr(location) if "://" in location else pathlib.Path(location), time)
"""


@pytest.fixture
def old(ledger_place):
    restore_old_ledger(ledger_place)
    return ledger_place


def as_text(location):
    return str(location) if isinstance(location, Path) else location.get_secret_value()


def rows(ledger, query):
    with ledger.database.reading() as transaction:
        return [tuple(row) for row in transaction.rows(query)]


def contents(location, clock):
    with closing(Ledger.existing(location, clock)) as ledger:
        with ledger.database.reading() as transaction:
            tables = inspect(transaction.connection).get_table_names()
        return ledger.version, {table: rows(ledger, f"SELECT * FROM {table}") for table in tables}


def shape(location, clock):
    """Each table's columns, keys and indexes. SQLite has several names for one type, so Python's is compared."""
    with closing(Ledger(location, clock)) as ledger, ledger.database.reading() as transaction:
        schema = inspect(transaction.connection)
        return {
            table: (
                [
                    (each["name"], each["type"].python_type, each["nullable"] and each["name"] != "id", each["default"])
                    for each in schema.get_columns(table)
                ],
                schema.get_pk_constraint(table)["constrained_columns"],
                [each["column_names"] for each in schema.get_unique_constraints(table)],
                {each["name"]: each["column_names"] for each in schema.get_indexes(table)},
            )
            for table in schema.get_table_names()
        }


def test_a_migrated_ledger_has_the_shape_of_a_new_one(old, clock, tmp_path_factory, stack):
    server = os.environ.get("TEST_POSTGRES_URL")
    new = SecretStr(stack.enter_context(scratch_schema(server))) if server else tmp_path_factory.mktemp("new")
    assert shape(old, clock) == shape(new, clock)


def test_every_row_stays_and_runs_get_only_what_is_known(old, clock, monkeypatch):
    monkeypatch.setattr(migrations, "STEP_SCORES", 3)  # So that one run's scores fall in two steps.
    _, before = contents(old, clock)
    configure_logging()
    with capture_logs() as logs, closing(Ledger(old, clock)) as ledger:
        runs = rows(ledger, "SELECT agent, ended_at, late_spans, keep_chance, conversation_id, dimensions FROM runs")
    _, after = contents(old, clock)
    for table in before.keys() - {"schema_versions"}:
        assert sorted(row[: len(before[table][0])] for row in after[table]) == sorted(before[table]), table
    assert sorted(runs, key=repr) == [
        ("ops-agent", None, None, 1.0, None, None),
        ("ops-agent", None, None, None, None, None),
        ("ops-agent", None, None, None, None, None),
        ("queued", EPOCH_NS / 1e9 + 1000, None, None, None, None),
    ]
    assert [line["percent"] for line in logs if "percent" in line] == [50, 100]


def test_old_scores_get_their_kind_and_a_judges_reasoning_stays_hidden(old, clock):
    with closing(Ledger(old, clock)) as ledger:
        keys = rows(ledger, "SELECT trace_id, span_id FROM kept_runs ORDER BY id")
        scores = [score for key in keys for score in ScoreSearch(ledger.database).of_run(*key)]
        [destination] = [name for name in ledger.outbox.backlogs() if name != "jsonl"]
        queued = [score for batch in ledger.outbox.due(destination, 0).values() for score in batch.scores]
    assert [(score.name, score.kind) for score in scores] == [("outcome", "check"), ("polite", "judge")] * 3
    assert all(score.scored_at == score.counted_at for score in scores)
    for shown in (False, True):
        assert ("private reasoning" in str([Documents(shown, None).score(score) for score in scores])) is shown
    assert {(each.name, each.kind) for each in queued if each.has_value} == {
        ("outcome", Kind.CHECK),
        ("polite", Kind.JUDGE),
    }


def test_an_old_run_is_not_scored_twice_and_takes_late_spans(old, clock):
    with closing(Ledger(old, clock)) as ledger:
        [key, *_] = rows(ledger, "SELECT trace_id, span_id FROM scores")
        again = a_score(version="em-1@1", subject=a_score().subject._replace(trace_id=key[0], span_id=key[1]))
        new = a_score()
        assert ledger.commit(Entry([again, new], late_spans={key: 2}), ["a"])[:2] == ([new], 1)
        assert ledger.runs.get(*key).late_spans == 2


def test_kept_runs_whose_scores_are_gone_and_a_damaged_job_are_no_obstacle(old, clock):
    with closing(Ledger.existing(old, clock)) as ledger, ledger.database.writing() as transaction:
        transaction.execute("DELETE FROM scores")
        transaction.execute("UPDATE jobs SET run = :run", run=b"damaged")
    with closing(Ledger(old, clock)) as ledger:
        assert rows(ledger, "SELECT agent FROM runs") == [("ops-agent",)] * 3


def test_a_kill_on_the_way_changes_nothing_and_the_next_start_finishes(old, clock):
    before = contents(old, clock)
    assert subprocess.run([sys.executable, "-c", KILLED_ON_THE_WAY, as_text(old)]).returncode == -signal.SIGKILL
    assert contents(old, clock) == before
    with closing(Ledger(old, clock)) as ledger:
        assert (ledger.version, rows(ledger, "SELECT count(*) FROM runs")) == (2, [(4,)])


def test_processes_that_start_together_migrate_once(old, clock):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Ledger(old, clock).close(), range(4)))
    version, tables = contents(old, clock)
    assert (version, len(tables["runs"])) == (2, 4)


def test_commands_read_an_old_ledger_and_leave_it_as_it_is(old, clock):
    before = contents(old, clock)
    env = {"TRACESCORE_DATA_DIR" if isinstance(old, Path) else "TRACESCORE_DATABASE_URL": as_text(old)}
    assert "6 waiting" in tracescore("deliveries", "list", env=env).stdout
    [frozen] = json_lines(tracescore("freeze", "--label", "fail", env=env).stdout)
    assert "rude" in str(frozen)
    assert before[0] == 1
    assert contents(old, clock) == before


def test_a_newer_ledger_is_refused(ledger_place, clock):
    with closing(Ledger(ledger_place, clock)) as ledger, ledger.database.writing() as transaction:
        transaction.set_schema_version(3)
    for open_ledger in (Ledger, Ledger.existing):
        with pytest.raises(UserError, match="schema version 3 and this release reads up to 2"):
            open_ledger(ledger_place, clock)


def test_the_service_is_alive_and_not_ready_while_it_migrates(tmp_path, stack):
    service = Tracescore(tmp_path)
    service.data_dir.mkdir()
    restore_old_ledger(service.data_dir)

    def status(path):
        with suppress(requests.ConnectionError):
            return http.get(f"http://{service.admin}{path}", timeout=5).status_code

    # The migration waits for this writer.
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(service.data_dir / "ledger.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        started = pool.submit(stack.enter_context, service)
        eventually(lambda: status("/healthz") == 200, 30, "/healthz")
        assert status("/readyz") == 503
    started.result()
    assert (status("/healthz"), status("/readyz")) == (200, 200)
    assert "migrated the ledger" in service.log()
