import re

import pytest

from support.native_scores import open_destination, score_of, send_until_done, throttled
from support.stand_in import Answer
from support.telemetry import genai_trace
from tracescore.core.score import Kind, Scope
from tracescore.exporter.destinations.phoenix import PhoenixSettings
from tracescore.exporter.sender import Receipt


class FakePhoenix:
    """Answers as the real one does in tests/e2e/backends."""

    def __init__(self):
        self.missing, self.stored = set(), {}

    def __call__(self, request):
        [kind] = re.fullmatch(r"/v1/(span|trace|session)_annotations\?sync=true", request.path).groups()
        batch = request.json()["data"]
        if any(each["name"] == "note" for each in batch):
            return Answer(400)
        if missing := self.missing & {each[f"{kind}_id"] for each in batch}:
            return Answer(404, f"{kind.title()}s with IDs {', '.join(missing)} do not exist.".encode())
        self.stored |= {(each[f"{kind}_id"], each["name"], each["identifier"]): each for each in batch}
        return Answer(200, {"data": []})


@pytest.fixture
def phoenix(stand_in):
    stand_in.answer = FakePhoenix()
    return stand_in.answer


@pytest.fixture
def destination(stand_in):
    return open_destination("phoenix", stand_in.url, api_key="key")


def test_a_score_annotates_the_root_span(phoenix, destination, stand_in):
    trace = genai_trace()

    assert destination.send([score_of(trace, "fail", reason="crashed", details={"calls": 3})]) == Receipt()

    assert stand_in.received[0].headers["authorization"] == "Bearer key"
    assert list(phoenix.stored.values()) == [
        {
            "span_id": trace.root.span_id.hex(),
            "name": "outcome",
            "identifier": "tracescore/em-1@1",
            "annotator_kind": "CODE",
            "result": {"label": "fail", "score": 0.0, "explanation": "why"},
            "metadata": {
                "label": "fail",
                "version": "em-1@1",
                "reason": "crashed",
                "agent": "ops-agent",
                "dimension_model": "small-model",
                "calls": "3",
            },
        }
    ]


@pytest.mark.parametrize("label", ["skip", "error"])
def test_an_unscored_run_has_a_label_and_no_number(phoenix, destination, label):
    destination.send([score_of(label=label)])

    assert [each["result"] for each in phoenix.stored.values()] == [
        {"label": label, "score": None, "explanation": "why"}
    ]


def test_a_repeat_leaves_one_annotation_for_each_version(phoenix, destination):
    trace = genai_trace()
    scores = [score_of(trace), score_of(trace, version="em-1@2", kind=Kind.JUDGE)]

    destination.send(scores)
    destination.send(scores)

    assert [each["annotator_kind"] for each in phoenix.stored.values()] == ["CODE", "LLM"]


def test_missing_spans_and_traces_hold_up_no_others(phoenix, destination, stand_in):
    late = [score_of(), score_of(), score_of(rootless=True)]
    on_span, on_trace = score_of(), score_of(rootless=True)
    phoenix.missing = {score.subject.span_id or score.subject.trace_id for score in late}

    assert destination.send([*late, on_trace, on_span]) == Receipt(trace_missing=late)

    assert {target for target, *_ in phoenix.stored} == {on_span.subject.span_id, on_trace.subject.trace_id}
    assert len(stand_in.received) == 4


def test_the_wait_for_a_trace_can_be_set(stand_in, clock):
    settings = PhoenixSettings(name="a", type="phoenix", endpoint=stand_in.url, wait_for_trace="2m")
    assert settings.open(clock).wait_for_trace == 120


def test_a_refused_score_is_found_even_at_one_request_between_throttles(phoenix, destination, stand_in):
    stand_in.answer = throttled(phoenix, allowed=1)
    scores = [score_of() for _ in range(20)]
    scores[7] = score_of(name="note")

    assert send_until_done(destination, scores) == Receipt(refused=[(scores[7], "HTTP 400")])
    assert len(phoenix.stored) == 19


def conversation_score(conversation_id, label="pass"):
    score = score_of(label=label, scope=Scope.CONVERSATION)
    return score._replace(subject=score.subject._replace(conversation_id=conversation_id))


def test_a_conversations_score_annotates_its_session_too_and_a_later_one_replaces_it(phoenix, destination):
    first, resumed = conversation_score("chat-1"), conversation_score("chat-1", "fail")
    of_a_turn = conversation_score("chat-2")._replace(scope=Scope.RUN)

    assert destination.send([first, resumed, of_a_turn]) == Receipt()

    labels = {target: each["result"]["label"] for (target, *_), each in phoenix.stored.items()}
    assert labels == {each.subject.span_id: each.label for each in (first, resumed, of_a_turn)} | {"chat-1": "fail"}


def test_a_session_that_phoenix_does_not_know_costs_no_other_score(phoenix, destination):
    phoenix.missing = {"a, b", "c"}
    scores = [conversation_score(name) for name in ("a, b", "known", "c")]

    assert destination.send(scores) == Receipt()

    assert {target for target, *_ in phoenix.stored} == {"known", *(score.subject.span_id for score in scores)}
