"""`scope: conversation`, and what is kept of it. The cluster suite runs these on PostgreSQL too."""

import pytest

from support.chats import FEW_CALLS, VERIFY_FIRST, chat, delegate, labels_on, manifest_text, scored, scored_file, turn
from support.commands import manifest_of, tracescore
from support.telemetry import key_values
from tracescore.common.errors import UserError
from tracescore.scorers.engine.context import CONTEXT_ATTRIBUTE
from tracescore.scorers.manifests.measurement import Measurement

IDLE = {"idle": "20s"}
MANIFEST = manifest_text(FEW_CALLS, conversation=IDLE)
SCORERS = """
from tracescore import Verdict

def counts(run):
    return Verdict.failed(f"{len(run.tool_calls)} calls")

def scoped(run, scope="none"):
    return Verdict.passed(scope)
"""


def send(service, traces, wait):
    for trace in traces:
        service.send(trace)
    service.wait(wait)


def rows(service):
    return [score.row() for score in service.scores]


def test_it_is_scored_once_on_its_last_turn_through_a_crash_and_again_when_it_resumes(pipeline, tmp_path):
    service, traces = pipeline(MANIFEST), chat("a", "verify", "", "refund")
    send(service, traces[1::-1], 15)
    assert not service.scores
    service.crash()
    service.wait(15)
    assert labels_on(rows(service), traces, "few") == ["", "pass", ""]

    send(service, traces, 60)

    assert labels_on(rows(service), traces, "few") == ["", "pass", "fail"]
    assert scored_file(tmp_path, reversed(traces), MANIFEST) == rows(service)[1:]
    assert (rows(service)[1]["scope"], rows(service)[1]["conversation_id"]) == ("conversation", "a")


def test_each_turn_starts_the_idle_time_afresh(pipeline):
    service, traces = pipeline(MANIFEST), chat("a", "", "", "")
    for trace in traces:
        send(service, [trace], 15)
    service.wait(15)
    assert labels_on(rows(service), traces, "few") == ["", "", "pass"]


def test_an_earlier_turn_that_comes_after_the_score_gets_none_of_its_own(pipeline):
    service, traces = pipeline(MANIFEST), chat("a", "", "")
    for trace in reversed(traces):
        send(service, [trace], 30)
    assert labels_on(rows(service), traces, "few") == ["", "pass"]


def test_a_turn_that_comes_while_it_is_being_scored_keeps_it_open(pipeline):
    service, traces = pipeline(MANIFEST), chat("a", "verify", "refund")
    send(service, traces[:1], 5)
    [seen] = service.ledger.open_conversations.claim_idle(service.clock.time() + 60)
    send(service, traces[1:], 5)
    with service.ledger.database.writing() as transaction:
        service.ledger.open_conversations.close(transaction, [seen])
    service.wait(30)
    assert labels_on(rows(service), traces, "few") == ["", "fail"]


def test_a_run_with_no_id_is_a_conversation_and_is_scored_at_once(pipeline):
    send(service := pipeline(MANIFEST), traces := chat(None, "verify", "verify refund"), 3)
    assert labels_on(rows(service), traces, "few") == ["pass", "fail"]


def test_a_lost_turn_gives_no_pass(pipeline):
    service, traces = pipeline(MANIFEST), chat("a", "verify", "refund")
    send(service, traces[:1], 5)
    service.ledger.turns.prune(service.clock.time())
    send(service, traces[1:], 30)
    assert labels_on(rows(service), traces, "few") == ["", "skip"]


def test_the_conversations_id_decides_the_sample(tmp_path):
    def sampled(turns):
        traces = [trace for number in range(20) for trace in chat(f"chat-{number}", *[""] * turns)]
        manifest = manifest_text(FEW_CALLS | {"sample": 0.5})
        return {row["conversation_id"] for row in scored_file(tmp_path, traces, manifest)}

    assert 0 < len(sampled(1)) < 20
    assert sampled(1) == sampled(2)


def test_a_scorer_of_raw_spans_is_refused():
    with pytest.raises(UserError, match="reads raw spans"):
        manifest_of({"scorer": "genai_fitness", "scope": "conversation"})


def test_a_users_scorer_scores_a_conversation_unless_scope_is_its_own_option(tmp_path):
    (tmp_path / "checks.py").write_text(SCORERS)
    counts = {"name": "counts", "scorer": "checks:counts", "scope": "conversation"}
    own = [{"name": scope, "scorer": "checks:scoped", "scope": scope} for scope in ("billing", "conversation")]

    given = scored_file(tmp_path, chat("a", "verify", "refund"), manifest_text(counts, *own))

    explanations = [(row["explanation"], row.get("scope")) for row in given]
    assert explanations == [("billing", None), ("conversation", None)] * 2 + [("2 calls", "conversation")]


def test_a_job_that_the_first_release_queued_gives_scope_to_its_scorer(tmp_path):
    entry = '{"id": "a", "version": 1, "scorer": "checks:scoped", "scope": "conversation"}'
    measurement = Measurement.from_definition(f'[{entry}, "{tmp_path}"]')
    assert (measurement.header.scope, measurement.scorer.options) == ("run", {"scope": "conversation"})


def test_the_service_queues_a_conversation_for_a_worker(serve, tmp_path):
    (tmp_path / "checks.py").write_text(SCORERS)
    manifest = manifest_text({"scorer": "checks:counts", "scope": "conversation"}, conversation={"idle": "1s"})
    service, traces = serve(manifest=manifest, config="history_wait: 0s"), chat("a", "verify", "refund")
    service.send(traces[0].request([*traces[0].spans, *traces[1].spans]))
    assert service.wait_for_rows(1) == scored_file(tmp_path, traces, manifest)


@pytest.mark.parametrize("sample", [0, 1], ids=["failures only", "every run"])
def test_frozen_runs_score_as_they_did_live(pipeline, ledger_place, tmp_path, sample):
    manifest = manifest_text(VERIFY_FIRST, FEW_CALLS, conversation=IDLE, include_delegates=True, agent="support")
    service, delegating = pipeline(manifest, settings={"keep_runs_sample": sample}), turn("c", 0, "ask")
    chats = [*chat("a", "verify", "refund"), *chat("b", "look", "refund"), delegate(delegating, "refund"), delegating]
    send(service, chats, 60)
    service.ledger.turns.prune(service.clock.time())

    env = {} if ledger_place == tmp_path else {"TRACESCORE_DATABASE_URL": ledger_place.get_secret_value()}
    (tmp_path / "frozen.jsonl").write_text(tracescore("freeze", "--data-dir", tmp_path, env=env).stdout)
    again = scored(tmp_path, tmp_path / "frozen.jsonl", manifest)

    failures = [row for row in rows(service) if row["label"] == "fail"]
    assert len(failures) == 5
    assert all(row in again for row in (rows(service) if sample else failures))
    assert all(row in rows(service) for row in again)


def test_a_run_that_was_kept_without_history_is_frozen_with_it(pipeline, tmp_path, ledger_place):
    service = pipeline(manifest_text({"scorer": "outcome"}, FEW_CALLS), settings={"keep_runs_sample": 1})
    send(service, traces := chat("a", "verify", "refund"), 5)
    env = {} if ledger_place == tmp_path else {"TRACESCORE_DATABASE_URL": ledger_place.get_secret_value()}
    frozen = tracescore("freeze", "--data-dir", tmp_path, env=env).stdout.splitlines()
    (tmp_path / "last.jsonl").write_text(next(line for line in frozen if traces[1].id.hex() in line))
    assert [row["label"] for row in scored(tmp_path, tmp_path / "last.jsonl", manifest_text(VERIFY_FIRST))] == ["pass"]


def test_a_damaged_context_is_partial_history_and_live_traffic_cannot_set_one(pipeline, tmp_path):
    trace, manifest = turn("a", 0, "refund"), manifest_text(VERIFY_FIRST)
    trace.root.attributes.extend(key_values({CONTEXT_ATTRIBUTE: "lpGRw"}))
    send(service := pipeline(manifest), [trace], 15)
    assert (service.labels(), scored_file(tmp_path, [trace], manifest)[0]["label"]) == (["fail"], "skip")
