import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.processes import http
from tracescore.store.ledger import Entry
from tracescore.store.ledger.fleet import ReplicaStatus
from tracescore.store.ledger.jobs import NewJob
from tracescore.store.ledger.outbox import ScoreBatch

_NAMES = ["changes", "compare", "failures", "trace", "run", "conversation", "find", "status"]
VIEWS = ["/", "/api/trends", *(f"{prefix}{name}" for name in _NAMES for prefix in ("/", "/api/"))]


def test_the_token_guards_every_view_and_no_probe(site):
    client = site(admin_token="open:sesame")
    for response in map(client.get, VIEWS):
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, 'Basic realm="tracescore"')
    assert all(client.get(path).ok for path in ("/healthz", "/readyz", "/metrics"))
    assert client.get("/api/status", {"Authorization": "Bearer open:sesame"}).ok
    assert client.get("/", auth=("anyone", "open:sesame")).ok
    for wrong in ("Bearer open", "Basic Og==", "Basic é", "Basic /w==", "open:sesame"):
        assert client.get("/", {"Authorization": wrong}).status_code == 401


def test_it_is_read_only_and_allows_no_script(site):
    client = site()
    for response in map(client.get, [*VIEWS, "/api/nothing"]):
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; style-src 'self';")
    assert http.post(f"{client.url}/api/status").status_code == 405


def test_with_no_scores_it_says_how_to_send_some(site):
    page = site(grpc="0.0.0.0:4317", token="ingest-secret").get("/").text
    for expected in ("http://HOST:4317", "http://127.0.0.1:14318", "TRACESCORE_TOKEN"):
        assert expected in page
    assert "ingest-secret" not in page


def test_status_shows_what_is_open_queued_and_undelivered(site, record, ledger, clock):
    [score] = record(["pass"])
    entry = Entry([score._replace(name="other")], jobs=[NewJob(score.subject, "n", "v", "judge:small", "{}", b"")])
    ledger.commit(entry, ["phoenix", "gone"])
    clock.sleep(90)
    client = site(lambda: ReplicaStatus("here", 3, 1, failing_destinations=["phoenix"]), ["jsonl", "phoenix"])
    status = client.api("status")
    assert (status["open_traces"], status["waiting_traces"]) == (3, 1)
    assert status["queues"] == [{"name": "judge:small", "queued": 1, "oldest_s": 90}]
    assert [(each["name"], each["state"], each["pending"]) for each in status["destinations"]] == [
        ("jsonl", "ok", 0),
        ("phoenix", "failing", 1),
        ("gone", "removed", 1),
    ]
    assert "1.5 min" in client.get("/status").text


def test_a_destination_that_fails_or_refuses_is_not_ok_and_says_why(site, record, ledger):
    ledger.outbox.replace("langfuse", [], [ScoreBatch(record(["pass"] * 3), 0, refusal="HTTP 400")])
    report = ReplicaStatus(failing_destinations=["phoenix"], destination_errors=[("phoenix", "phoenix:6006: HTTP 502")])
    client = site(lambda: report, ["langfuse", "phoenix"])
    assert [(each["state"], each["error"], each["refusals"]) for each in client.api("status")["destinations"]] == [
        ("refused", None, [{"error": "HTTP 400", "scores": 3}]),
        ("failing", "phoenix:6006: HTTP 502", []),
    ]
    assert all(why in client.get("/status").text for why in ("3 refused: HTTP 400", "phoenix:6006: HTTP 502"))


def test_it_reads_while_a_commit_is_under_way(site, record, ledger):
    record(["fail"])
    client = site()
    with ledger.database.writing() as transaction:
        transaction.execute("DELETE FROM scores")
        assert len(client.every("failures")) == 1


def test_a_slow_view_holds_up_no_probe_and_readers_past_the_limit_are_queue_full(site, monkeypatch):
    started, release = threading.Event(), threading.Event()

    def slow_report():
        started.set()
        release.wait(20)
        return ReplicaStatus()

    monkeypatch.setattr("tracescore.web.worker.MAX_WAITING", 1)
    client = site(report=slow_report)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.get, "/status")
        assert started.wait(10)
        statuses = [client.get(path).status_code for path in ("/healthz", "/metrics", "/failures")]
        release.set()
    assert (statuses, slow.result().status_code) == ([200, 200, 503], 200)


@pytest.mark.parametrize(("work", "rest"), [(0.25, 0.5), (60, 1)])
def test_it_rests_between_answers(site, clock, work, rest):
    starts = []

    def slow_report():
        starts.append(clock.monotonic())
        clock.sleep(work)
        return ReplicaStatus()

    client = site(report=slow_report)
    client.api("status")
    client.api("status")
    assert starts[1] - starts[0] == work + rest
