import sqlite3
from contextlib import closing

import pytest
from prometheus_client import CollectorRegistry

from support.pipeline import HOUR
from support.scores import a_score
from support.telemetry import fullsend_trace
from tracescore.common.errors import UserError
from tracescore.exporter.delivery_metrics import DeliveryMetrics
from tracescore.service.retention import Retention
from tracescore.store.ledger import Entry, Ledger
from tracescore.store.ledger.jobs import NewJob
from tracescore.store.ledger.kept_runs import KeptRunFilter
from tracescore.store.ledger.score_search import ScoreSearch
from tracescore.store.sqlite import Database

DAY = 24 * HOUR


def test_a_key_is_recorded_and_queued_once(ledger_place, clock):
    first, second = a_score(), a_score()
    with closing(Ledger(ledger_place, clock)) as ledger:
        assert ledger.commit(Entry([first]), ["a"]).scores == [first]
        assert ledger.commit(Entry([first._replace(value=0.5), second, second]), ["a"]).scores == [second]
        assert ledger.outbox.backlogs()["a"].pending == 2


def test_text_and_numbers_come_back_as_they_were(ledger_place, clock):
    score = a_score("fail", explanation="a\tb\n\\N \\. 100% ? \N{SNOWMAN}", value=1 / 3, details={"k": "\0'"})
    with closing(Ledger(ledger_place, clock)) as ledger:
        ledger.commit(Entry([score]), ["a"])
        [found] = ScoreSearch(ledger.database).of_run(*score.key[:2])
        assert [batch.scores for batch in ledger.outbox.due("a", 0).values()] == [[score]]
    assert (found.explanation, found.value, found.details, found.reason) == (
        score.explanation,
        1 / 3,
        score.details,
        None,
    )


def test_a_repeated_commit_queues_no_job_twice_nor_one_that_is_done(ledger_place, clock):
    score = a_score()
    entry = Entry(jobs=[NewJob(score.subject, score.name, score.version, "judge:m", "{}", b"run")])
    with closing(Ledger(ledger_place, clock)) as ledger:
        ledger.commit(entry, [])
        ledger.commit(entry, [])
        [job] = ledger.jobs.oldest("judge:m", 5)
        assert ledger.jobs.queues() == {"judge:m": (1, 3, clock.time())}
        assert ledger.jobs.run_of(job) == b"run"
        ledger.commit(Entry([score], finished_jobs=[job.id]), [])
        ledger.commit(entry, [])
        assert (ledger.jobs.queues(), ledger.jobs.run_of(job)) == ({}, None)


def test_judge_tokens_add_up_past_32_bits_and_the_first_digest_stays(ledger_place, clock):
    with closing(Ledger(ledger_place, clock)) as ledger:
        for _ in range(2):
            ledger.judge_usage.spend("m", 20_000, 2**31)
        assert ledger.judge_usage.spent("m", 20_000) == 2**32
        assert [ledger.digests.changed({("a", "v"): digest}) for digest in "xyx"] == [[], [("a", "v")], []]


def test_migrations_run_once_in_order_and_a_newer_file_is_refused(tmp_path):
    path, migrations = (
        tmp_path / "store.db",
        [["CREATE TABLE t (a)", "INSERT INTO t VALUES (1)"], ["UPDATE t SET a = a + 1"]],
    )
    for known in (1, 2, 2):
        Database(path, migrations[:known]).close()
    with pytest.raises(UserError, match="schema version 2 and this release reads up to 1"):
        Database(path, migrations[:1])
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT a FROM t").fetchall() == [(2,)]


def remaining(service):
    with service.ledger.database.reading() as transaction:
        tables = ("closed_traces", "kept_runs", "scores", "outbox", "runs")
        return [table for table in tables if transaction.rows(f"SELECT 1 FROM {table}")]


def retention_of(service):
    return Retention(
        service.ledger, service.settings, DeliveryMetrics(service.registry), service.turn_metrics, service.clock
    )


def test_each_thing_is_deleted_at_its_own_time(pipeline):
    service = pipeline()
    retention = retention_of(service)
    service.send(fullsend_trace(unmatched=True))
    service.wait(2)
    for days, left in [(0.9, 5), (0.2, 4), (6, 3), (24, 0)]:
        service.clock.sleep(days * DAY)
        retention.prune()
        assert len(remaining(service)) == left
    assert service.metric("tracescore_deliveries_total", destination="backend", result="expired") == 2


def test_a_date_that_jumps_ahead_deletes_nothing(pipeline):
    service = pipeline()
    retention = Retention(
        service.ledger, service.settings, DeliveryMetrics(CollectorRegistry()), service.turn_metrics, service.clock
    )
    service.send(fullsend_trace(unmatched=True))
    service.wait(HOUR)
    service.clock.date_offset += 365 * DAY
    retention.prune()
    assert len(remaining(service)) == 5


def test_failing_runs_are_kept_whole_up_to_a_limit(pipeline):
    service = pipeline(settings={"keep_runs_sample": 0, "keep_runs_limit": "4kB"})
    traces = [fullsend_trace(unmatched=number > 0) for number in range(5)]
    for trace in traces:
        service.send(trace)
        service.wait(2)

    def kept():
        return [service.ledger.kept_runs.get(trace.id.hex(), trace.root.span_id.hex()) for trace in traces]

    assert [run and len(run.spans) for run in kept()] == [None, 6, 6, 6, 6]
    assert len(service.ledger.kept_runs.find(KeptRunFilter(label="fail", since=1.0))) == 4
    retention_of(service).prune()
    assert [bool(run) for run in kept()] == [False, False, False, True, True]
