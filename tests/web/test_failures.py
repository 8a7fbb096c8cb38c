import html
import re

import pytest

from tracescore.web.queries import cursor_at


@pytest.mark.parametrize(
    ("query", "agents"),
    [
        ({}, ["unknown", "Billing", "ops"]),
        ({"agent": "", "label": ""}, ["unknown", "Billing", "ops"]),
        ({"agent": "billing"}, ["Billing"]),
        ({"agent": " billing ", "name": "tool_loop "}, ["Billing"]),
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


@pytest.mark.parametrize("view", ["failures", "trends"])
def test_an_agent_is_found_whatever_the_case_of_letters_outside_ascii(site, record, view):
    record(["fail"], agent="Équipe")
    record(["fail"], agent="equipe")
    assert [[each["agent"] for each in site().every(view, agent=typed)] for typed in ("équipe", "ÉQUIPE")] == [
        ["Équipe"]
    ] * 2


def test_all_that_match_are_counted_by_reason_and_not_only_the_page(site, record):
    record(["fail"] * 5, reason="missing_prerequisite")
    record(["fail"], reason=None)
    record(["fail", "fail", "pass"], reason="argument_limit")
    record(["fail"], agent="other", reason="argument_limit")
    report = site().api("failures", agent="ops", limit=2)
    assert (report["total"], report["total_is_whole"]) == (8, True)
    assert [tuple(each.values()) for each in report["reasons"]] == [
        ("missing_prerequisite", 5),
        ("argument_limit", 2),
        (None, 1),
    ]


def test_a_count_that_meets_its_limit_says_so(site, record, monkeypatch):
    for module in ("store.ledger.score_search", "web.reports"):
        monkeypatch.setattr(f"tracescore.{module}.MAX_COUNTED", 3)
    record(["fail"] * 5)
    assert "The newest 3 failures" in site().get("/failures").text


def test_links_keep_the_filters_and_start_from_the_first_page(site, record):
    record(["fail"] * 3, reason="looped")
    client, query = site(), {"name": "outcome", "window": "7d", "release": "unknown", "label": "fail"}
    page = client.get("/failures", **query, cursor=client.api("failures", limit=1)["next"]).text
    links = set(re.findall(r'href="([^"]*)"', html.unescape(page)))
    assert "./failures?name=outcome&window=7d&release=unknown&label=fail&reason=looped" in links
    assert "./?name=outcome&window=7d&release=unknown&agent=ops" in links


def test_a_page_goes_on_past_a_parameter_that_it_does_not_take(site, record):
    record(["fail"])
    client = site()
    for path in ("/", "/failures", "/status"):
        assert client.get(path, utm_source="x").text == client.get(path).text
    assert "ignored it: <code>agnet</code>" in client.get("/failures", agnet="ops").text
