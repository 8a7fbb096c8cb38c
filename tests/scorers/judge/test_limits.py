"""Keys, retries, rate, budget and concurrency."""

import threading
import time
from contextlib import closing

import pytest

from support.commands import manifest_of
from support.judge import completion, failure, in_turn
from support.processes import eventually, free_address
from support.telemetry import genai_trace
from tracescore.scorers.engine.offline import score_runs
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.store.ledger import Ledger


@pytest.fixture
def durable(tmp_path, clock, stack):
    """ScorerPool as the service builds them. Each call is a restart."""
    ledger = stack.enter_context(closing(Ledger(tmp_path, clock)))
    return lambda: ScorerPool(clock, usage=ledger.judge_usage)


def test_keys_come_from_a_variable_or_a_file_and_never_from_openais_own_variable(
    judge, stand_in, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    monkeypatch.setenv("KEY", "from-variable")
    (tmp_path / "key").write_text("from-file\n")
    for endpoint in ({}, {"api_key_env": "KEY"}, {"api_key_file": str(tmp_path / "key")}):
        judge(endpoint=endpoint)
    assert [r.headers["authorization"] for r in stand_in.received] == [
        "Bearer none",
        "Bearer from-variable",
        "Bearer from-file",
    ]
    assert (judge(endpoint={"api_key_env": "UNSET"}).reason, len(stand_in.received)) == ("judge_unauthorized", 3)


def test_an_azure_deployment(judge, stand_in, monkeypatch):
    monkeypatch.setenv("KEY", "k")
    judge(endpoint={"base_url": stand_in.url, "azure_api_version": "2024-10-21", "api_key_env": "KEY"})
    [request] = stand_in.received
    assert (request.path, request.headers["api-key"]) == (
        "/openai/deployments/judge/chat/completions?api-version=2024-10-21",
        "k",
    )


@pytest.mark.parametrize("setting", ["json_schema", "json_object", "none"])
def test_structured_output_can_be_turned_down(judge, stand_in, setting):
    judge(endpoint={"structured_output": setting})
    assert stand_in.received[0].json().get("response_format", {"type": "none"})["type"] == setting


def test_retry_after_is_honoured(judge, stand_in, clock):
    stand_in.answer, began = in_turn(failure(429, Retry_After="17"), completion()), clock.monotonic()
    assert judge().label == "pass"
    assert clock.monotonic() - began == 17


def test_a_time_out_is_retried_and_ends_as_an_error(judge, stand_in, stack):
    released = threading.Event()
    stack.callback(released.set)
    stand_in.answer = lambda _: released.wait() and completion()
    score = judge(endpoint={"timeout": "50ms", "wait_out": "1s"})
    assert (score.label, score.reason) == ("error", "judge_timeout")
    eventually(lambda: len(stand_in.received) > 1)


def test_a_command_gives_up_on_a_dead_judge_sooner_than_the_service(judge, clock):
    began = clock.monotonic()
    assert judge(endpoint={"base_url": f"http://{free_address()}"}).reason == "judge_unavailable"
    assert 20 <= clock.monotonic() - began < 60


def test_the_service_waits_out_an_outage_for_the_stated_time(judge, stand_in, clock, durable):
    pool, back_at = durable(), clock.monotonic() + 800
    stand_in.answer = lambda _: completion() if clock.monotonic() > back_at else failure(503)
    assert judge(pool=pool).label == "pass"

    began, back_at = clock.monotonic(), float("inf")
    assert judge(pool=pool).reason == "judge_unavailable"
    assert 900 <= clock.monotonic() - began < 940
    assert "after 1 attempt" in judge(pool=pool).explanation

    clock.sleep(86400)
    back_at = clock.monotonic() + 100
    assert judge(pool=pool).label == "pass"


def test_requests_are_spaced_by_the_rate(judge, clock):
    began = clock.monotonic()
    for _ in range(4):
        judge(endpoint={"requests_per_minute": 6})
    assert clock.monotonic() - began == 30


def test_a_spent_budget_outlasts_a_restart_and_refills_next_day(judge, stand_in, clock, durable):
    def score():
        return judge(endpoint={"daily_tokens": 200}, pool=durable())

    assert [score().reason for _ in range(3)] == [None, None, "judge_budget"]
    assert len(stand_in.received) == 2
    clock.sleep(86400)
    assert score().label == "pass"


def test_runs_are_judged_side_by_side_up_to_the_limit_and_come_back_in_order(stand_in):
    released, results = threading.Event(), []
    stand_in.answer = lambda _: released.wait(30) and completion()
    manifest = manifest_of({"scorer": "groundedness"}, judge={"base_url": stand_in.url, "model": "m", "concurrency": 3})
    runs = [genai_trace().run() for _ in range(9)]
    scoring = threading.Thread(
        target=lambda: results.extend(score_runs([(run, manifest) for run in runs], ScorerPool(time)))
    )
    scoring.start()
    eventually(lambda: len(stand_in.received) >= 3)
    time.sleep(0.1)
    in_flight = len(stand_in.received)
    released.set()
    scoring.join()
    assert (in_flight, [run for run, _ in results]) == (3, runs)


def test_a_pause_longer_than_the_stated_patience_is_not_sat_out(judge, stand_in, clock):
    stand_in.answer, began = in_turn(failure(429, Retry_After="300")), clock.monotonic()
    assert [judge(endpoint={"wait_out": "1m"}).reason for _ in range(2)] == ["judge_throttled"] * 2
    assert (clock.monotonic(), len(stand_in.received)) == (began, 1)
