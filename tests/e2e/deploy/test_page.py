"""Headless Chromium walks the page of a real service."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
from aiohttp import ClientSession, web

from support.browser import chromium
from support.chats import chat
from support.incident import seed_incident
from support.service import Tracescore
from support.telemetry import Trace, genai_trace
from tracescore.common.address import HostPort
from tracescore.common.web_server import WebServer

SCRIPT = "<script>document.title='owned'</script>\"'><img src=x>"
MANIFEST = """\
agent: "*"
measurements:
  - {id: em-003, scorer: outcome, version: 1}
  - {id: em-004, scorer: tool_loop, version: 2, max_repeats: 2}
"""
RULES = """\
agent: "*"
measurements:
  - {id: em-003, scorer: outcome, version: 1}
  - id: em-006
    name: limits
    scorer: tool_policy
    version: 1
    rules: [{tool: scale_service, arguments: {replicas: {max: 10}}}]
"""


@pytest.fixture(scope="module")
def one_browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def browser(one_browser):
    one_browser.resize(1280)
    one_browser.console()
    return one_browser


@pytest.fixture(params=[1280, 390])
def screen(browser, request):
    browser.resize(request.param)
    return browser


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    """A service that has the seeded day, and has then scored a run over a limit, a crash and a conversation."""
    folder, scaled, crashed = tmp_path_factory.mktemp("incident"), Trace(), Trace()
    scores = seed_incident(folder / "data")
    root = scaled.agent("scaler")
    for replicas in (2, 3, 4, 50, 5):
        scaled.tool("scale_service", root, arguments={"replicas": replicas}, result="done")
    crashed.chat(crashed.agent("scaler", failed=True), {"error.type": "RateLimitError"}, failed=True)
    env = {"TRACESCORE_SHOW_CONTENT": "true", "TRACESCORE_KEEP_RUNS_SAMPLE": "1"}
    with Tracescore(folder, manifest=RULES, env=env) as service:
        score(service, [scaled, crashed, *chat("chat-7", "verify", "refund")])
        yield SimpleNamespace(url=f"http://{service.admin}/", scores=scores, scaled=scaled, crashed=crashed)


def looping(agent="ops-agent", tool="get_status", answer="Checkout is healthy."):
    return genai_trace(answer, agent=agent, tools=[tool] * 3)


def score(service, traces):
    for trace in traces:
        service.send(trace.request())
    service.wait_for_rows(2 * len(traces))


def find(browser, pasted):
    browser.type("[name=id]", pasted)
    browser.press("header button")


def test_from_a_fall_to_its_cause_and_an_example(incident, screen):
    screen.open(incident.url + "?utm_source=pager")
    sentence = " ".join(screen.texts("main > :first-child .change p")[0].split())
    assert sentence.startswith("approval_first fell from 9")
    assert sentence.endswith("nearly all of it is release v2; the main reason is missing_prerequisite.")
    assert screen.off_screen() == []

    screen.press(".examples a")
    assert screen.texts(".reason") == ["missing_prerequisite"]
    assert "v2" in screen.texts(".dimension bdi")

    screen.open(incident.url + "changes?agent=ops-agent&environment=prod")
    assert screen.off_screen() == []
    screen.follow("Compare it")
    screen.choose("[name=baseline] [value=v1]")
    screen.press(".filters button")
    assert screen.texts(".conclusion .label") == ["worse"]
    assert screen.values(".filters *[name]")["environment"] == "prod"
    assert screen.off_screen() == []


def test_from_a_fail_count_to_its_reasons_and_back(incident, screen):
    reasons = Counter(each.reason for each in incident.scores if each.name == "approval_first" and each.reason)
    filters = {"agent": "ops-agent", "name": "approval_first", "version": "em-005@1", "label": "fail", "window": "7d"}
    screen.open(incident.url + "?window=7d&agent=OPS-AGENT+")
    screen.press(".trends a.fail")
    assert screen.texts("h2") == [f"{reasons.total()} failures, by reason"]
    assert screen.texts(".reasons b") == [str(count) for _, count in reasons.most_common()]
    assert screen.off_screen() == []

    screen.follow("argument_limit")
    assert screen.values(".filters *[name]") == filters | {"reason": "argument_limit"}
    assert set(screen.texts(".scores .reason")) == {"argument_limit"}

    screen.choose("[name=release] [value=v2]")
    screen.type("[name=name]", "-typed")
    screen.press(".filters button")
    screen.back()
    assert screen.values(".filters *[name]") == filters | {"reason": "argument_limit"}

    screen.follow("ops-agent")
    assert screen.values(".filters *[name]")["window"] == "7d"
    assert len(screen.texts(".tick")) == 7
    screen.press(".trends svg a:last-of-type circle")
    assert {"since", "until"} < screen.values(".filters *[name]").keys()


def test_from_a_pasted_id_to_a_call_a_crash_and_a_conversation(incident, screen):
    screen.open(incident.url)
    find(screen, incident.scaled.id.hex()[:8])
    assert screen.off_screen() == []
    screen.follow("See call 4")
    [marked] = screen.texts(".marked:target")
    assert all(part in marked for part in ('{"replicas": 50}', "arguments.replicas", "max: 10"))
    assert screen.off_screen() == []

    find(screen, f"00-{incident.crashed.id.hex()}-00f067aa0ba902b7-01")
    screen.press("h2 a")
    assert screen.texts(".model-calls .fail") == ["RateLimitError"]

    find(screen, "chat-7")
    assert screen.texts(".turn dd code") == ["verify", "refund"]
    assert screen.off_screen() == []
    screen.follow("Turn 2")
    screen.follow("chat-7")
    assert screen.texts(".current h2") == ["Turn 2"]

    screen.follow("Status")
    assert screen.off_screen() == []


def test_from_an_empty_page_to_a_failed_run_and_its_trace(serve, browser, stand_in):
    service = serve(manifest=MANIFEST, env={"TRACESCORE_TRACE_URL": stand_in.url + "/trace/{trace_id}"})
    browser.open(f"http://{service.admin}/")
    assert browser.texts("h1") == ["No scores yet"]
    assert service.grpc in browser.texts("pre")[0]

    failed = looping("billing")
    score(service, [failed, genai_trace(agent="billing"), *(looping() for _ in range(51))])
    browser.follow("Pass rates")
    assert [text.split()[0] for text in browser.texts(".trends b")] == ["0%", "50.0%", "100%", "100%"]
    assert len(browser.texts(".trends svg circle")) >= 4

    browser.follow("Failures")
    assert len(browser.texts(".scores tbody tr")) == 50
    browser.follow("Next page")
    assert len(browser.texts(".scores tbody tr")) == 2

    browser.type("[name=agent]", "billing")
    browser.choose("[name=window] [value='7d']")
    browser.press(".filters button")
    assert browser.texts(".scores .name bdi") == ["billing"]

    browser.follow("Run")
    assert browser.texts(".label") == ["fail", "pass"]
    assert browser.texts(".calls td:nth-child(2)") == ["get_status"] * 3
    assert "checkout" not in browser.texts("body")[0].lower()
    link = browser.evaluate("document.querySelector('a.button').href")
    assert link == f"{stand_in.url}/trace/{failed.id.hex()}"

    find(browser, failed.id.hex())
    assert browser.texts("h2 bdi") == ["billing"]

    browser.follow("Status")
    assert browser.texts(".deliveries td:first-child") == ["jsonl"]
    browser.follow("JSON")
    assert json.loads(browser.texts("pre")[0])["open_traces"] == 0
    assert [line for line in browser.console() if "favicon" not in line] == []


def test_markup_in_telemetry_stays_text(serve, browser):
    service = serve(manifest=MANIFEST, env={"TRACESCORE_SHOW_CONTENT": "true"})
    score(service, [looping(SCRIPT, tool=SCRIPT, answer=SCRIPT)])
    browser.open(f"http://{service.admin}/")
    for link in (SCRIPT, "More failures", "Run"):
        browser.follow(link)
        assert set(browser.texts("bdi")) == {SCRIPT, "small-model"}
        assert browser.texts("script, img") == []
        assert browser.evaluate("document.title").endswith("tracescore")
    assert browser.texts(".calls td:nth-child(2)") == [SCRIPT] * 3
    assert SCRIPT in browser.texts("pre")


def test_with_a_token_behind_a_path_prefix_in_light_and_dark(serve, browser, stack):
    service = serve(manifest=MANIFEST, env={"TRACESCORE_ADMIN_TOKEN": "sesame"})
    score(service, [looping()])
    proxy = WebServer(prefixed("/tools/scores/", service.admin), HostPort("127.0.0.1", 0))
    stack.callback(proxy.stop)

    browser.open(f"http://anyone:sesame@{proxy.address}/tools/scores/")
    browser.open(f"http://{proxy.address}/tools/scores/")
    browser.press(".filters button")
    for link in ("Failures", "Run", "ops-agent", "Status", "tracescore"):
        browser.follow(link)
        assert browser.evaluate("location.pathname").startswith("/tools/scores/")
    assert browser.texts("h1") == ["Pass rates"]

    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.prefer(scheme)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def prefixed(prefix, upstream):
    """A reverse proxy that strips a prefix, as an ingress does."""

    async def forward(request):
        url = f"http://{upstream}/{request.raw_path.removeprefix(prefix)}"
        async with ClientSession() as session, session.get(url, headers=request.headers) as answer:
            return web.Response(status=answer.status, body=await answer.read(), headers=answer.headers)

    application = web.Application()
    application.router.add_get(prefix + "{rest:.*}", forward)
    return application
