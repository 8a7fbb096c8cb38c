import pytest
from pydantic import ValidationError

from support.native_scores import open_destination, score_of, send_until_done, throttled
from support.stand_in import Answer
from support.telemetry import genai_trace
from tracescore.core.score import Kind
from tracescore.exporter.destination import RetryableSendError
from tracescore.exporter.sender import Receipt

NOT_FOUND = Answer(404, {"error_code": "RESOURCE_DOES_NOT_EXIST"})
DENIED = Answer(403, b"Permission denied")
INTERNAL_ERROR = Answer(500, {"error_code": "INTERNAL_ERROR"})


class FakeMlflow:
    """Answers as the real one does in tests/e2e/backends. `answers` overrides that for a trace id."""

    def __init__(self):
        self.answers, self.stored = {}, {}

    def __call__(self, request):
        trace_id, _, assessment_id = request.path.removeprefix("/api/3.0/mlflow/traces/tr-").partition("/assessments")
        if request.method == "GET":
            found = self.stored.get(assessment_id.lstrip("/"))
            return Answer(200, {"assessment": found}) if found else NOT_FOUND
        if trace_id in self.answers:
            return self.answers[trace_id]
        assessment = request.json()["assessment"]
        if assessment["assessment_id"] in self.stored:
            return INTERNAL_ERROR
        self.stored[assessment["assessment_id"]] = assessment
        return Answer(200, {"assessment": assessment})


@pytest.fixture
def mlflow(stand_in):
    stand_in.answer = FakeMlflow()
    return stand_in.answer


@pytest.fixture
def destination(stand_in):
    return open_destination("mlflow", stand_in.url)


def test_a_score_is_feedback_on_the_root_span(mlflow, destination):
    trace = genai_trace()
    score = score_of(trace, "fail")

    assert destination.send([score]) == Receipt()

    assert list(mlflow.stored.values()) == [
        {
            "assessment_id": f"a-{score.stable_id.hex()}",
            "assessment_name": "outcome",
            "trace_id": f"tr-{trace.id.hex()}",
            "span_id": trace.root.span_id.hex(),
            "source": {"source_type": "CODE", "source_id": "tracescore/em-1@1"},
            "feedback": {"value": 0.0},
            "rationale": "why",
            "metadata": {"label": "fail", "version": "em-1@1", "agent": "ops-agent", "dimension_model": "small-model"},
            "create_time": "2027-01-15T08:16:40.000Z",
            "last_update_time": "2027-01-15T08:16:40.000Z",
            "valid": True,
        }
    ]


def test_an_unscored_run_has_no_value(mlflow, destination):
    judged = score_of(label="error", reason="timeout", kind=Kind.JUDGE)

    destination.send([score_of(label="skip", rootless=True), judged])

    skip, error = mlflow.stored.values()
    assert skip["feedback"] == {"value": None}
    assert "span_id" not in skip
    assert error["feedback"] == {"value": None, "error": {"error_code": "timeout", "error_message": "why"}}
    assert error["source"]["source_type"] == "LLM_JUDGE"


def test_a_repeat_after_a_restart_leaves_one_assessment_for_each_version(mlflow, destination, stand_in):
    trace = genai_trace()
    scores = [score_of(trace), score_of(trace, version="em-1@2")]
    destination.send(scores[:1])

    assert open_destination("mlflow", stand_in.url).send(scores) == Receipt()

    assert [each["metadata"]["version"] for each in mlflow.stored.values()] == ["em-1@1", "em-1@2"]


@pytest.mark.parametrize(("answer", "requests"), [(NOT_FOUND, 1), (DENIED, 2)])
def test_a_missing_trace_is_tried_once_and_holds_up_no_other(mlflow, destination, stand_in, answer, requests):
    trace = genai_trace()
    late = [score_of(trace), score_of(trace, name="tool_loop")]
    mlflow.answers[trace.id.hex()] = answer

    assert destination.send([*late, score_of()]) == Receipt(trace_missing=late)
    assert (len(mlflow.stored), len(stand_in.received)) == (1, requests + 1)


def test_a_trace_that_the_user_can_read_but_not_edit_is_no_late_one(destination, stand_in):
    stand_in.answer = lambda request: DENIED if request.method == "POST" else Answer(200, {"trace": {}})

    [(_, refusal)] = destination.send([score_of()]).refused

    assert "EDIT permission" in refusal


def test_a_trace_that_arrives_just_after_a_denial_is_not_taken_for_a_forbidden_one(destination, stand_in):
    answers = iter([DENIED, Answer(200, {"trace": {}}), Answer(200, {"assessment": {}})])
    stand_in.answer = lambda _: next(answers)

    assert destination.send([score_of()]) == Receipt()


def test_a_400_to_every_request_means_a_wrong_url(destination, stand_in):
    stand_in.answer = lambda _: Answer(400)

    with pytest.raises(RetryableSendError, match="base URL"):
        destination.send([score_of()])


def test_a_500_that_is_no_repeat_is_tried_again_along_with_the_scores_whose_trace_was_missing(mlflow, destination):
    late, unlucky = score_of(), score_of()
    mlflow.answers = {late.subject.trace_id: NOT_FOUND, unlucky.subject.trace_id: INTERNAL_ERROR}
    with pytest.raises(RetryableSendError, match="HTTP 500"):
        destination.send([late, unlucky])

    mlflow.answers = {}

    assert destination.send([late, unlucky]) == Receipt()
    assert len(mlflow.stored) == 2


def test_a_throttled_delivery_goes_on_from_where_it_stopped(mlflow, destination, stand_in):
    stand_in.answer = throttled(mlflow, allowed=2)
    scores = [score_of() for _ in range(10)]
    mlflow.answers = {score.subject.trace_id: NOT_FOUND for score in scores[:3]}
    mlflow.answers[scores[3].subject.trace_id] = Answer(400)

    assert send_until_done(destination, scores) == Receipt(refused=[(scores[3], "HTTP 400")], trace_missing=scores[:3])
    assert len(mlflow.stored) == len(stand_in.accepted) == 6


@pytest.mark.parametrize(
    ("keys", "header"),
    [({}, None), ({"token": "abc"}, "Bearer abc"), ({"username": "ops", "password": "abc"}, "Basic b3BzOmFiYw==")],
)
def test_credentials(mlflow, stand_in, keys, header):
    open_destination("mlflow", stand_in.url, **keys).send([score_of()])

    assert stand_in.received[0].headers.get("authorization") == header


@pytest.mark.parametrize("keys", [{"username": "ops"}, {"token": "abc", "username": "ops", "password": "abc"}])
def test_incomplete_or_competing_credentials_are_refused(stand_in, keys):
    with pytest.raises(ValidationError, match="either a token"):
        open_destination("mlflow", stand_in.url, **keys)
