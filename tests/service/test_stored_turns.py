"""Rules that span turns, live and in files. The cluster suite runs these on PostgreSQL too."""

from itertools import permutations

import pytest
from prometheus_client import CollectorRegistry

from support.chats import VERIFY_FIRST, chat, labels_on, manifest_text, repeating, scored_file, turn
from tracescore.core import conversation_key
from tracescore.core.run.turn import Turn
from tracescore.exporter.delivery_metrics import DeliveryMetrics
from tracescore.service.retention import Retention
from tracescore.store.ledger.conversation_search import ConversationSearch
from tracescore.store.ledger.fleet import ReplicaStatus

MANIFEST = manifest_text(VERIFY_FIRST, {"scorer": "outcome"})


def send(service, traces, wait=15):
    for trace in traces:
        service.send(trace)
    service.wait(wait)


def labels(service, traces, name="first"):
    return labels_on([score.row() for score in service.scores], traces, name)


def prune(service):
    metrics = DeliveryMetrics(CollectorRegistry())
    Retention(service.ledger, service.settings, metrics, service.turn_metrics, service.clock).prune()


@pytest.mark.parametrize("gap", [0, 3], ids=["in one sweep", "one by one"])
def test_turns_see_the_earlier_ones_in_whatever_order_they_close(pipeline, tmp_path, gap):
    service, sent, expected = pipeline(MANIFEST), [], []
    for number, order in enumerate(permutations(range(3))):
        traces = chat(f"chat-{number}", "refund", "verify", "refund")
        for place in order:
            send(service, [traces[place]], gap)
            sent.append(traces[place])
            expected.append(["fail", "pass", "pass"][place])
    service.wait(15)

    assert labels(service, sent) == expected == labels_on(scored_file(tmp_path, sent, MANIFEST), sent, "first")


def test_only_a_verdict_that_could_depend_on_history_waits_and_it_survives_a_crash(pipeline):
    service, traces = pipeline(MANIFEST), [*chat("a", "verify", "refund"), turn(None, 0, "refund")]
    send(service, traces, 3)
    assert labels(service, traces) == ["pass", "", "fail"]
    assert labels(service, traces, "outcome") == ["pass"] * 3

    service.crash()
    service.wait(15)

    assert labels(service, traces) == ["pass", "pass", "fail"]
    assert labels(service, traces, "outcome") == ["pass"] * 3
    assert service.ledger.waiting_runs.count() == 0


def test_a_condition_on_a_waiting_score_waits_too(pipeline):
    after = {"name": "after", "scorer": "outcome", "only_if": {"failed": ["first"]}}
    service, traces = pipeline(manifest_text(VERIFY_FIRST, after)), chat("a", "look", "refund")

    send(service, traces)

    assert (labels(service, traces), labels(service, traces, "after")) == (["pass", "fail"], ["", "pass"])


@pytest.mark.parametrize(("lag", "label"), [(60, "pass"), (1000, "skip")])
def test_a_replica_that_is_known_to_lag_is_waited_for_up_to_a_limit(pipeline, lag, label):
    service, (verify, refund) = pipeline(MANIFEST), chat("a", "verify", "refund")
    service.ledger.fleet.check_in(ReplicaStatus(scoring_lag=lag))
    send(service, [refund], 50)
    assert labels(service, [refund]) == [""]

    send(service, [verify] if lag == 60 else [], 30)
    service.wait(300)

    assert labels(service, [refund]) == [label]
    assert service.metric("tracescore_history_limits_total", limit="lag") == (label == "skip")


@pytest.mark.parametrize("other", [{"agent": "sales"}, {"attributes": {"deployment.environment.name": "staging"}}])
def test_an_id_is_one_agents_in_one_environment(pipeline, tmp_path, other):
    service, traces = pipeline(MANIFEST), [turn("1", 0, "verify", **other), turn("1", 1, "refund")]
    send(service, traces)
    assert (
        labels(service, traces)
        == ["pass", "fail"]
        == labels_on(scored_file(tmp_path, traces, MANIFEST), traces, "first")
    )


def test_the_manifest_may_name_the_attribute(pipeline, tmp_path):
    manifest = manifest_text(VERIFY_FIRST, conversation={"attribute": "app.chat"})
    traces = [turn(f"own-{n}", n, tool, attributes={"app.chat": 7}) for n, tool in enumerate(["verify", "refund"])]
    send(service := pipeline(manifest), traces)
    assert (
        labels(service, traces)
        == ["pass", "pass"]
        == labels_on(scored_file(tmp_path, traces, manifest), traces, "first")
    )


@pytest.mark.parametrize("settings", [{"keep_turns_for": "5s"}, {"keep_turns_limit": 1}])
def test_a_turn_that_is_no_longer_stored_gives_a_skip(pipeline, settings):
    service, traces = pipeline(MANIFEST, settings=settings), chat("a", "verify", "refund")
    send(service, traces[:1])
    prune(service)
    assert service.ledger.turns.size() == 0

    send(service, traces[1:])

    assert labels(service, traces) == ["pass", "skip"]
    assert service.metric("tracescore_history_limits_total", limit="store") == ("keep_turns_limit" in settings)


def test_a_turn_that_got_a_late_span_gives_a_skip(pipeline):
    service, (first, second) = pipeline(MANIFEST), chat("a", "", "refund")
    send(service, [first])
    service.send(first, [first.tool("verify", first.root, start=1)])
    send(service, [second], 45)
    assert labels(service, [second]) == ["skip"]


def test_an_id_that_all_share_meets_a_limit_and_harms_no_other(pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr(conversation_key, "MAX_TURNS", 3)
    service = pipeline(MANIFEST)
    traces = [*chat("shared", "verify", *["refund"] * 6), *chat("own", "verify", "refund")]

    send(service, traces)

    expected = ["pass"] * 4 + ["skip"] * 3 + ["pass"] * 2
    assert labels(service, traces) == expected == labels_on(scored_file(tmp_path, traces, MANIFEST), traces, "first")
    assert service.metric("tracescore_history_limits_total", limit="conversation") == 3


@pytest.mark.parametrize(
    ("manifest", "conversation_id"), [(MANIFEST, None), (manifest_text({"scorer": "outcome"}), "a")]
)
def test_nothing_is_stored_where_nothing_needs_it(pipeline, manifest, conversation_id):
    send(service := pipeline(manifest), chat(conversation_id, "verify", "refund"), 3)
    assert service.scores
    assert (service.ledger.turns.size(), service.ledger.waiting_runs.count()) == (0, 0)


@pytest.mark.parametrize(("keep_runs_for", "has_content"), [("1d", True), ("0s", False)])
def test_a_conversation_is_listed_with_its_scores_and_its_content_if_that_is_kept(pipeline, keep_runs_for, has_content):
    service = pipeline(MANIFEST, settings={"keep_runs_for": keep_runs_for})
    traces = chat("a", "verify", "refund", said="My secret.")
    send(service, [*reversed(traces), turn("a", 0, agent="sales")])

    search = ConversationSearch(service.ledger.database)
    conversation = search.of_run(traces[0].id.hex(), traces[0].root.span_id.hex())
    turns = search.turns(conversation, limit=10)

    assert len(search.with_id("a", limit=10)) == 2
    assert [Turn.unpack(each.packed).tool_calls[0].name for each in turns] == ["verify", "refund"]
    assert [[score.label for score in each.scores] for each in turns] == [["pass", "pass"]] * 2
    assert {word in each.packed for each in turns for word in (b"secret", b"c-1")} == {has_content}


def test_a_clean_stop_does_not_leave_runs_waiting(pipeline):
    send(service := pipeline(MANIFEST), traces := chat("a", "verify", "refund"), 3)
    assert not service.waiting.finish_now()
    service.sweep()
    assert service.waiting.finish_now()
    assert labels(service, traces) == ["pass", "pass"]


def test_an_expression_that_reads_history_waits_for_it(pipeline):
    checks = [{"name": "new", "expr": "run.earlier_tool_calls.size() == 0"}]
    service = pipeline(manifest_text({"name": "first", "scorer": "declarative", "checks": checks}))
    send(service, traces := chat("a", "verify", "")[::-1])
    assert labels(service, traces) == ["fail", "pass"]


def test_a_window_is_not_taken_for_the_whole_of_a_conversation_whose_turns_expired(pipeline):
    service, traces = pipeline(MANIFEST, settings={"keep_turns_for": "5s"}), chat("a", "verify", "", "refund")
    send(service, traces[:2])
    prune(service)

    send(service, [repeating(traces[2], 1)])

    assert labels(service, traces) == ["pass", "pass", "skip"]
