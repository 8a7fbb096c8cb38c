import html
import json
import re

import pytest

from support.telemetry import Trace, genai_trace
from tracescore.common.errors import UserError
from tracescore.core.score import Kind, Label, Subject, Verdict
from tracescore.scorers.judge.reply import Reply
from tracescore.scorers.judge.scorer import LlmJudge
from tracescore.service.settings import load_settings
from tracescore.store.ledger import Entry
from tracescore.store.ledger.jobs import NewJob


def judged(run, reply):
    judge = LlmJudge(rubric="Is it polite?", judge={"base_url": "http://127.0.0.1:1/v1", "model": "judge"})
    return judge.score(run, lambda _: Reply(reply, "stop", False, "judge", 1, 1, 1))


@pytest.mark.parametrize("shown", [False, True])
def test_content_shows_only_when_switched_on(site, keep, shown):
    trace = Trace()
    root = trace.agent()
    trace.tool("lookup", root, arguments={"card": "private-argument"}, result="private-result")
    trace.chat(root, asked="private-request", answer="private-answer")
    query = keep(trace.run(), judged(trace.run(), json.dumps({"reasoning": "private-quote", "score": 1})), Kind.JUDGE)
    client = site(show_content=shown)
    for prefix in ("/", "/api/"):
        run = client.get(f"{prefix}run", **query).text
        assert "lookup" in run
        for part in ("argument", "result", "request", "answer", "quote"):
            assert (f"private-{part}" in run) is shown
        assert ("private-quote" in client.get(f"{prefix}failures").text) is shown
        assert ("private-quote" in client.get(f"{prefix}trace", trace_id=query["trace_id"]).text) is shown
    assert ("private-quote" in client.get("/").text) is shown


def test_why_a_judge_gave_no_verdict_always_shows(site, keep):
    run = genai_trace().run()
    keep(run, judged(run, "no idea"), Kind.JUDGE)
    assert "not one JSON object" in site().every("failures")[0]["explanation"]


def test_tool_calls_come_in_pages(site, keep):
    query = keep(genai_trace(tools=["first", "second", "third"]).run()) | {"limit": 2}
    client = site()
    first = client.api("run", **query)
    last = client.api("run", **query, cursor=first["next"])
    names = [[call["name"] for call in page["run"]["tool_calls"]] for page in (first, last)]
    assert (names, last["next"]) == ([["first", "second"], ["third"]], None)


def test_odd_and_long_content_is_cut_on_the_page_and_whole_in_json(site, keep):
    trace = Trace()
    trace.tool("read", trace.agent(), arguments={"path": "\ud800", "size": float("nan")}, result="x" * 5000)
    query, client = keep(trace.run()), site(show_content=True)
    assert "1,000 more characters" in client.get("/run", **query).text
    [call] = client.api("run", **query)["run"]["tool_calls"]
    assert (call["arguments"], call["result"]) == ({"path": "\ud800", "size": "nan"}, "x" * 5000)


def test_a_run_that_is_not_kept_still_has_its_scores(site, record):
    [score] = record(["pass"])
    query, client = {"trace_id": score.subject.trace_id, "span_id": score.subject.span_id}, site()
    report = client.api("run", **query)
    assert (report["run"], [each["label"] for each in report["scores"]]) == (None, ["pass"])
    assert "spans are not kept" in client.get("/run", **query).text
    assert client.get("/run", trace_id="1").status_code == 404


def test_a_trace_link_may_hold_other_braces(site, keep):
    query = keep(genai_trace().run())
    report = site(trace_url='http://grafana/explore?left={"query":"{trace_id}"}&span={span_id}').api("run", **query)
    assert report["trace_url"] == 'http://grafana/explore?left={{"query":"{trace_id}"}}&span={span_id}'.format(**query)


@pytest.mark.parametrize("url", ["javascript:alert('{trace_id}')", "http://jaeger/trace/{traceId}"])
def test_a_trace_link_that_cannot_work_stops_the_start(url):
    with pytest.raises(UserError, match="TRACESCORE_TRACE_URL: expected"):
        load_settings(None, {}, {"TRACESCORE_TRACE_URL": url})


def test_late_spans_are_counted_and_explained(site, keep, ledger):
    query, client = keep(genai_trace().run()), site()
    assert client.api("run", **query)["late_spans"] == 0
    assert "late span" not in client.get("/run", **query).text
    ledger.commit(Entry(late_spans={(query["trace_id"], query["span_id"]): 2}), [])
    assert client.api("run", **query)["late_spans"] == 2
    assert "2 late spans arrived after this run" in client.get("/run", **query).text


def test_the_call_that_a_failure_names_is_marked_and_linked_even_on_a_later_page(site, keep):
    details = {"call": 53, "rule": 2, "limit": "arguments.replicas", "allowed": "max: 10"}
    keep(genai_trace(tools=["scale_service"] * 55).run(), Verdict(Label.FAIL, "too many", details=details))
    client = site()
    [link] = re.findall(r'href="\.(/run[^"]*)#call-53"', client.get("/failures").text)
    [marked] = re.findall(
        r'<tr id="call-(\d+)" class="marked">(.*?)</tr>', client.get(html.unescape(link)).text, re.DOTALL
    )
    assert marked[0] == "53"
    assert all(part in marked[1] for part in ("rule 2", "arguments.replicas", "max: 10"))


@pytest.mark.parametrize(("label", "call"), [("fail", "first"), ("fail", True), ("fail", 0), ("pass", 1)])
def test_other_details_mark_no_call(site, keep, label, call):
    page = site().get("/run", **keep(genai_trace().run(), Verdict(Label(label), "", details={"call": call}))).text
    assert "marked" not in page
    assert "#call-" not in page


def test_a_crash_shows_its_type_and_the_model_call_that_failed(site, keep):
    trace = Trace()
    root = trace.agent(attributes={"error.type": "RetriesExhausted"}, failed=True)
    trace.chat(root)
    failed = trace.chat(root, {"error.type": "RateLimitError"}, failed=True)
    query, client = keep(trace.run()), site(trace_url="http://jaeger/trace/{trace_id}?span={span_id}")
    run, page = client.api("run", **query)["run"], client.get("/run", **query).text
    assert run["error"] == {"type": "RetriesExhausted", "shown_by": "root span"}
    assert [(call["position"], call["error"]) for call in run["failed_model_calls"]] == [(2, "RateLimitError")]
    assert all(part in page for part in ("RetriesExhausted", "RateLimitError", f"?span={failed.span_id.hex()}"))


def test_a_run_whose_only_score_is_queued_says_so(site, ledger):
    run, client = genai_trace().run(), site()
    ledger.commit(Entry(jobs=[NewJob(Subject.of(run), "groundedness", "em-9@1", "judge:small", "{}", b"")]), [])
    for view, query in (("run", {"span_id": run.span_id}), ("trace", {})):
        assert [job["name"] for job in client.api(view, trace_id=run.trace_id, **query)["queued"]] == ["groundedness"]
        assert "judge:small" in client.get(f"/{view}", trace_id=run.trace_id, **query).text
