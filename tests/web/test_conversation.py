import pytest

from support.chats import FEW_CALLS, VERIFY_FIRST, chat, manifest_text
from support.telemetry import genai_trace


def key(trace):
    return {"trace_id": trace.id.hex(), "span_id": trace.root.span_id.hex()}


@pytest.fixture
def scored(pipeline):
    """The turns of a conversation that refunds before it verifies, once it has ended."""
    service, traces = pipeline(manifest_text(VERIFY_FIRST, FEW_CALLS)), chat("a", "", "refund", "verify", said="Psst.")
    for trace in reversed(traces):
        service.send(trace)
    service.wait(15)
    service.wait(3600)
    return traces


def test_turns_come_in_order_with_their_calls_and_scores(scored, site):
    turns = site().every("conversation", **key(scored[1]), limit=2)
    assert [(each["number"], each["trace_id"]) for each in turns] == [(n, t.id.hex()) for n, t in enumerate(scored, 1)]
    assert [[call["name"] for call in each["turn"]["tool_calls"]] for each in turns] == [[], ["refund"], ["verify"]]
    assert [[(score["scope"], score["label"]) for score in each["scores"]] for each in turns] == [
        [("run", "pass")],
        [("run", "fail")],
        [("conversation", "fail"), ("run", "pass")],
    ]


def test_a_score_of_the_conversation_is_shown_as_such(scored, site):
    client = site()
    assert "The conversation up to turn 3" in client.get("/conversation", **key(scored[0])).text
    for page in (client.get("/failures").text, client.get("/run", **key(scored[2])).text):
        assert page.count(">whole conversation<") == 1
    assert f"./conversation?trace_id={scored[2].id.hex()}" in client.get("/run", **key(scored[2])).text


@pytest.mark.parametrize("shown", [False, True])
def test_content_shows_only_when_switched_on(scored, site, shown):
    client = site(show_content=shown)
    for path in ("/conversation", "/api/conversation"):
        text = client.get(path, **key(scored[0])).text
        assert {words in text for words in ("Psst.", "Anything else?", "c-1", "done")} == {shown}


def test_a_turn_that_is_not_stored_is_read_from_its_kept_run_while_there_is_one(site, keep, ledger, clock):
    [query] = [keep(trace.run()) for trace in chat("a", "refund")]
    client = site()
    assert client.every("conversation", **query)[0]["turn"]["tool_call_count"] == 1
    ledger.kept_runs.prune(clock.time() + 1, 0)
    assert client.every("conversation", **query)[0]["turn"] is None
    assert "are not stored" in client.get("/conversation", **query).text


def test_a_run_with_no_conversation_id_has_none(site, keep):
    query = keep(genai_trace().run())
    assert site().get("/conversation", **query).status_code == 404
    assert "./conversation" not in site().get("/run", **query).text
