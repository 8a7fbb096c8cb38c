import pytest

from support.chats import chat, turn

ID = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.mark.parametrize(
    "pasted",
    [
        ID,
        ID[:8],
        f" {ID.upper()}\n",
        f"0x{ID}",
        f'"0x{ID}"',
        f"tr-{ID}",
        f"00-{ID}-00f067aa0ba902b7-01",
        f"traceparent: 00-{ID}-00f067aa0ba902b7-01",
        "4bf92f35-77b3-4da6-a3ce-929d0e0e4736",
        "1-4bf92f35-77b34da6a3ce929d0e0e4736",
    ],
)
def test_a_trace_is_found_by_any_form_of_its_id(site, record, pasted):
    record(["fail"], trace_id=ID)
    record(["pass"])
    client = site()
    assert client.get("/find", id=pasted).url == f"{client.url}/trace?trace_id={ID}"
    assert [score["trace_id"] for score in client.every("trace", trace_id=pasted)] == [ID]


def test_digits_that_several_traces_share_give_a_choice_and_no_guess(site, record):
    ids = [ID, ID[:8] + "f" * 24]
    for each in ids:
        record(["fail"], trace_id=each)
    client = site()
    assert [found["trace_id"] for found in client.api("find", id=ID[:8])["traces"]] == ids
    assert all(f"trace?trace_id={each}" in client.get("/find", id=ID[:8]).text for each in ids)
    assert client.every("trace", trace_id=ID[:8]) == []


@pytest.mark.parametrize("pasted", ["no such id", "4bf", "abcdef12"])
def test_what_matches_nothing_stays_in_the_box(site, record, pasted):
    record(["fail"], trace_id=ID)
    page = site().get("/find", id=pasted).text
    assert "Nothing matches" in page
    assert f'value="{pasted}"' in page


def test_a_conversation_is_found_by_its_id_and_each_agent_has_its_own(site, keep):
    for trace in [*chat("alone", "", ""), turn("common", 0), turn("common", 0, agent="sales")]:
        keep(trace.run())
    client = site()
    assert "Turn 2" in client.get("/find", id="alone ").text
    assert {each["agent"] for each in client.api("find", id="common")["conversations"]} == {"support", "sales"}
    assert client.get("/find", id="common").text.count("./conversation?") == 2


def test_the_runs_of_one_trace_are_told_apart(site, record):
    scores = record(["fail"], trace_id=ID) + record(["pass"], trace_id=ID, agent="billing")
    runs = {run["span_id"]: run["agent"] for run in site().api("trace", trace_id=ID)["runs"]}
    assert runs == {score.subject.span_id: score.subject.agent for score in scores}
    assert site().get("/trace", trace_id=ID).text.count("<section") == 2
