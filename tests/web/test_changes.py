import pytest

from support.sliced_scores import commit, sliced
from tracescore.core.score import Kind
from tracescore.store.ledger.fleet import ReplicaStatus


@pytest.fixture
def ago(clock, ledger):
    return lambda hours: clock.time() - hours * 3600


@pytest.mark.parametrize("window", ["24h", "30d"])
def test_a_fall_is_dated_and_explained(site, ledger, ago, window):
    steady = [sliced(ago(hours), 48, 2, release="v1", environment="prod") for hours in range(1, 12)]
    bad = [sliced(ago(hours), 5, 15, release="v2", environment="prod", score={"reason": "loop"}) for hours in (1, 2, 3)]
    commit(ledger, *steady, *bad, sliced(ago(9), 90, agent="quiet"), sliced(ago(2), 90, agent="quiet"))
    client = site()
    [fall] = client.api("changes", window=window)["items"]

    assert (fall["agent"], fall["since"], fall["before"], fall["evaluator"]) == (
        "ops",
        "2027-01-15T05:00:00Z",
        0.96,
        None,
    )
    assert fall["reasons"] == [{"reason": "loop", "count": 45}, {"reason": "odd", "count": 6}]
    assert fall["suspects"] == [
        {"dimension": "release", "value": "v2", "before": 0.96, "after": 0.25, "share": pytest.approx(1)}
    ]
    assert [client.api("run", **run)["dimensions"]["release"] for run in fall["examples"]] == ["v2"] * 3
    assert client.api("changes", window=window, environment="prod")["items"] == [fall]
    assert [client.api("changes", **only)["items"] for only in ({"release": "v1"}, {"agent": "quiet"})] == [[], []]


@pytest.mark.parametrize(("conversation", "falls"), [("", 1), ("chat", 0)])
def test_one_long_conversation_is_no_fall(site, ledger, ago, conversation, falls):
    commit(ledger, sliced(ago(5), 200), sliced(ago(1), 60), sliced(ago(1), 0, 30, conversation=conversation))

    assert len(site().api("changes")["items"]) == falls


def test_the_evaluator_is_named_when_its_model_changed_or_its_anchors_are_misjudged(site, ledger, ago):
    old, new = ({"kind": Kind.JUDGE, "details": {"model": model}} for model in ("judge-1", "judge-2"))
    for agent, later in (("changed", new), ("drifted", old), ("same", old)):
        commit(ledger, sliced(ago(5), 100, agent=agent, score=old), sliced(ago(1), 50, 50, agent=agent, score=later))
    client = site(report=lambda: ReplicaStatus(misjudged_anchors=[("drifted", 2), ("same", 0)]))

    assert {fall["agent"]: fall["evaluator"] for fall in client.api("changes")["items"]} == {
        "changed": {"judge_model": {"before": "judge-1", "after": "judge-2"}, "misjudged_anchors": 0},
        "drifted": {"judge_model": None, "misjudged_anchors": 2},
        "same": None,
    }


def test_lists_are_filtered_by_dimension(site, ledger, ago):
    tricky = 'x", "tenant": "Acme'
    commit(ledger, *(sliced(ago(1), 1, n, tenant=name) for n, name in enumerate(["Acme", "acme", tricky], 1)))
    commit(ledger, sliced(ago(1), 1, 4))
    client = site(dimensions={"tenant": "app.tenant"})

    for count, tenant in enumerate(["Acme", "acme", tricky, "unknown"], 1):
        assert len(client.api("failures", tenant=tenant)["items"]) == count
        assert [item["fail"] for item in client.api("trends", tenant=tenant)["items"]] == [count]
    assert client.api("trends", tenant="absent")["items"] == []
