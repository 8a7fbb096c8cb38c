"""Headless Chromium walks the page of a real service."""

import json

import pytest
from aiohttp import ClientSession, web

from support.browser import chromium
from support.telemetry import genai_trace
from tracescore.common.address import HostPort
from tracescore.common.web_server import WebServer

SCRIPT = "<script>document.title='owned'</script>\"'><img src=x>"
MANIFEST = """\
agent: "*"
measurements:
  - {id: em-003, scorer: outcome, version: 1}
  - {id: em-004, scorer: tool_loop, version: 2, max_repeats: 2}
"""


@pytest.fixture
def browser(tmp_path, stack):
    return stack.enter_context(chromium(tmp_path))


def looping(agent="ops-agent", tool="get_status", answer="Checkout is healthy."):
    return genai_trace(answer, agent=agent, tools=[tool] * 3)


def score(service, traces):
    for trace in traces:
        service.send(trace.request())
    service.wait_for_rows(2 * len(traces))


def test_from_an_empty_page_to_a_failed_run_and_its_trace(serve, browser, stand_in):
    service = serve(manifest=MANIFEST, env={"TRACESCORE_TRACE_URL": stand_in.url + "/trace/{trace_id}"})
    browser.open(f"http://{service.admin}/")
    assert browser.texts("h1") == ["No scores yet"]
    assert service.grpc in browser.texts("pre")[0]

    failed = looping("billing")
    score(service, [failed, genai_trace(agent="billing"), *(looping() for _ in range(51))])
    browser.follow("Pass rates")
    assert [text.split()[0] for text in browser.texts(".trends b")] == ["100%", "50.0%", "100%", "0%"]
    assert len(browser.texts(".trends svg circle")) >= 4

    browser.follow("Failures")
    assert len(browser.texts(".scores tbody tr")) == 50
    browser.follow("Next page")
    assert len(browser.texts(".scores tbody tr")) == 2

    browser.type("[name=agent]", "billing")
    browser.choose("[name=window] [value='7d']")
    browser.press(".filters button")
    assert browser.texts(".scores bdi") == ["billing"]

    browser.follow("Run")
    assert browser.texts(".label") == ["pass", "fail"]
    assert browser.texts(".calls td:nth-child(2)") == ["get_status"] * 3
    assert "checkout" not in browser.texts("body")[0].lower()
    link = browser.evaluate("document.querySelector('a.button').href")
    assert link == f"{stand_in.url}/trace/{failed.id.hex()}"

    browser.type("[name=trace_id]", failed.id.hex())
    browser.press("header button")
    assert browser.texts(".scores bdi") == ["billing"] * 2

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
        assert set(browser.texts("bdi")) == {SCRIPT}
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
