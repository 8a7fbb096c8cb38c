import pytest

from tracescore.web.queries import cursor_at


@pytest.mark.parametrize(
    ("query", "agents"),
    [
        ({}, ["unknown", "Billing", "ops"]),
        ({"agent": "", "label": ""}, ["unknown", "Billing", "ops"]),
        ({"agent": "billing"}, ["Billing"]),
        ({"agent": "unknown"}, ["unknown"]),
        ({"agent": "' OR 1=1 --"}, []),
        ({"name": "tool_loop"}, ["Billing"]),
        ({"version": "em-2@1"}, ["Billing"]),
        ({"reason": "timeout"}, ["unknown"]),
        ({"label": "fail"}, ["Billing", "ops"]),
        ({"label": "skip"}, ["ops"]),
        ({"label": "error", "agent": "ops"}, []),
    ],
)
def test_filters(site, record, query, agents):
    record(["pass", "fail", "skip"])
    record(["fail"], agent="Billing", name="tool_loop", version="em-2@1")
    record(["error"], agent="", reason="timeout")
    assert [score["agent"] for score in site().every("failures", **query)] == agents


def test_new_failures_do_not_shift_later_pages(site, record, clock):
    older = record(["fail"] * 5)
    client = site()
    first = client.api("failures", limit=2)
    clock.sleep(1)
    record(["fail"] * 3)
    seen = first["items"] + client.every("failures", limit=2, cursor=first["next"])
    assert [score["span_id"] for score in seen] == [score.subject.span_id for score in reversed(older)]


def test_a_trace_lists_the_scores_of_all_its_runs(site, record):
    scores = record(["pass", "fail", "skip"], trace_id="00" + "ab" * 15)
    record(["fail"])
    found = site().every("trace", trace_id=" " + "AB" * 15, limit=2)
    assert [score["span_id"] for score in found] == sorted(score.subject.span_id for score in scores)


@pytest.mark.parametrize(
    ("view", "query", "message"),
    [
        ("failures", {"agnet": "ops"}, "agnet: unknown key; did you mean 'agent'?"),
        ("failures", {"limit": 201}, "limit: should be less than or equal to 200"),
        ("failures", {"cursor": "é"}, "cursor: expected the `next`"),
        ("failures", {"cursor": cursor_at([1, 2**70])}, "cursor: "),
        ("failures", {"agent": "a\0"}, "agent: "),
        ("trends", {"cursor": cursor_at(["\ud800", "", ""])}, "cursor: "),
        ("trends", {"window": "1y"}, "window: should be '24h', '7d' or '30d'"),
        ("run", {}, "'trace_id' is required"),
        ("trace", {"trace_id": "xyz"}, "trace_id: expected 32 hexadecimal digits"),
    ],
)
def test_a_bad_query_is_refused_by_name(site, view, query, message):
    response = site().get(f"/api/{view}", **query)
    assert response.status_code == 400
    assert message in response.json()["error"]
