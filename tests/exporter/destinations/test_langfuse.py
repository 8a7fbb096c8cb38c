"""No Langfuse server is run: requests are checked against its published schema."""

import json
from datetime import UTC, datetime

import jsonschema
import pytest
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from pydantic import ValidationError

from support.native_scores import open_destination, score_of, send_until_done, throttled
from support.stand_in import Answer
from support.telemetry import FIXTURES, genai_trace, key_values
from tracescore.core.score import Scope, pack_scores, unpack_scores
from tracescore.exporter.sender import Receipt

SCHEMA = jsonschema.Draft202012Validator(json.loads((FIXTURES / "langfuse/create-scores.schema.json").read_text()))
KEYS = {"public_key": "pk-lf-1", "secret_key": "sk-lf-2"}


class FakeLangfuse:
    """Rejects what breaks the schema, and scores named `bad`."""

    def __init__(self):
        self.stored = {}

    def __call__(self, request):
        assert (request.method, request.path) == ("POST", "/api/public/scores")
        if not SCHEMA.is_valid(batch := request.json()):
            return Answer(400)
        if rejected := len(batch) - self.store(batch):
            return Answer(207, {"accepted": len(batch) - rejected, "rejected": rejected, "errors": []})
        return Answer(202, {"message": "Accepted"})

    def older(self, request):
        """From before the API took lists."""
        batch = [request.json()]
        return Answer(200, {"id": "1"}) if SCHEMA.is_valid(batch) and self.store(batch) else Answer(400)

    def store(self, batch):
        good = [each for each in batch if each["name"] != "bad"]
        self.stored |= {(each["id"], each["name"], each["timestamp"]): each for each in good}
        return len(good)


@pytest.fixture
def langfuse(stand_in):
    stand_in.answer = FakeLangfuse()
    return stand_in.answer


@pytest.fixture
def destination(stand_in):
    return open_destination("langfuse", stand_in.url, **KEYS)


def test_a_score_is_a_number_on_the_root_observation(langfuse, destination, stand_in):
    trace = genai_trace()
    score = score_of(trace, "fail")

    assert destination.send([score]) == Receipt()

    assert stand_in.received[0].headers["authorization"] == "Basic cGstbGYtMTpzay1sZi0y"
    [stored] = langfuse.stored.values()
    assert datetime.fromisoformat(stored.pop("timestamp")) == datetime(2027, 1, 15, 8, 16, 40, tzinfo=UTC)
    assert stored == {
        "id": score.stable_id.hex(),
        "traceId": trace.id.hex(),
        "observationId": trace.root.span_id.hex(),
        "name": "outcome",
        "dataType": "NUMERIC",
        "value": 0.0,
        "comment": "why",
        "metadata": {"label": "fail", "version": "em-1@1", "agent": "ops-agent", "dimension_model": "small-model"},
    }


@pytest.mark.parametrize("label", ["skip", "error"])
def test_an_unscored_run_is_a_category_under_a_name_of_its_own(langfuse, destination, label):
    destination.send([score_of(label=label, rootless=True)])

    [stored] = langfuse.stored.values()
    assert (stored["name"], stored["dataType"], stored["value"]) == ("outcome.unscored", "CATEGORICAL", label)
    assert "observationId" not in stored


def test_a_repeat_is_identical_and_versions_are_apart(langfuse, destination, stand_in):
    trace = genai_trace()
    scores = [score_of(trace), score_of(trace, version="em-1@2")]

    destination.send(scores)
    destination.send(scores)

    first, second = stand_in.received
    assert first.body == second.body
    assert len(langfuse.stored) == 2


def test_only_the_rejected_score_of_a_batch_is_set_aside(langfuse, destination):
    scores = [score_of(), score_of(), score_of(name="bad"), score_of(), score_of()]

    assert [score for score, _ in destination.send(scores).refused] == [scores[2]]
    assert len(langfuse.stored) == 4


def test_a_batch_that_is_too_large_is_divided(langfuse, destination, stand_in):
    stand_in.answer = lambda request: Answer(413) if len(request.body) > 20_000 else langfuse(request)

    assert destination.send([score_of(explanation="x" * 4000) for _ in range(12)]) == Receipt()
    assert len(langfuse.stored) == 12


def test_an_older_server_gets_one_score_a_request_even_when_it_throttles(langfuse, destination, stand_in):
    stand_in.answer = throttled(langfuse.older, allowed=1)
    scores = [score_of() for _ in range(8)]

    assert send_until_done(destination, scores) == Receipt()
    assert len(langfuse.stored) == len(stand_in.accepted) == 8


NAME, OLD_NAME, OWN = "deployment.environment.name", "deployment.environment", "langfuse.environment"


@pytest.mark.parametrize(
    ("resource", "root", "keys", "environment"),
    [
        ({}, {}, {}, None),
        ({NAME: "Production"}, {}, {}, "production"),
        ({OLD_NAME: "staging", OWN: "canary"}, {}, {}, "canary"),
        ({OWN: "staging"}, {OWN: "Canary"}, {}, "canary"),
        ({NAME: "staging"}, {NAME: "canary"}, {}, "canary"),
        ({OWN: "staging"}, {NAME: "canary"}, {}, "staging"),
        ({NAME: "Langfuse-langfuse_eu"}, {}, {}, "eu"),
        ({NAME: "a" * 40 + " cut off"}, {}, {}, "a" * 40),
        ({NAME: "staging"}, {OWN: "Not one!"}, {}, None),
        ({NAME: "staging"}, {OWN: "canary"}, {"environment": "production"}, "production"),
    ],
)
def test_the_environment_follows_the_trace_unless_it_is_set(langfuse, stand_in, resource, root, keys, environment):
    trace = genai_trace()
    trace.root.attributes.extend(key_values(root))
    score = score_of(trace)
    subject = score.subject._replace(resource=Resource(attributes=key_values(resource)).SerializeToString())
    from_the_outbox = unpack_scores(pack_scores([score._replace(subject=subject)]))

    open_destination("langfuse", stand_in.url, **KEYS, **keys).send(from_the_outbox)

    assert [each.get("environment") for each in langfuse.stored.values()] == [environment]


def test_an_environment_that_langfuse_would_reject_stops_the_start(stand_in):
    with pytest.raises(ValidationError, match="lower-case"):
        open_destination("langfuse", stand_in.url, **KEYS, environment="Production")


@pytest.mark.parametrize("takes_lists", [True, False])
def test_a_conversations_score_goes_on_its_session_too(langfuse, destination, stand_in, takes_lists):
    stand_in.answer = langfuse if takes_lists else langfuse.older
    score = score_of(scope=Scope.CONVERSATION)
    score = score._replace(subject=score.subject._replace(conversation_id="chat-1"))

    assert destination.send([score]) == destination.send([score]) == Receipt()

    targets = [(each.get("traceId"), each.get("sessionId"), each["value"]) for each in langfuse.stored.values()]
    assert targets == [(score.subject.trace_id, None, 1), (None, "chat-1", 1)]
