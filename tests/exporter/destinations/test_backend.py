"""What holds for Phoenix, MLflow and Langfuse alike."""

import pytest

from support.native_scores import open_destination, score_of
from support.stand_in import Answer
from tracescore.exporter.destination import RetryableSendError

SECRET = "s3cret-value"
KEYS = {
    "phoenix": {"api_key": SECRET},
    "mlflow": {"token": SECRET},
    "langfuse": {"public_key": "pk", "secret_key": SECRET},
}


@pytest.fixture(params=KEYS)
def destination(request, stand_in):
    return open_destination(request.param, f"{stand_in.url}/prefix/", **KEYS[request.param])


@pytest.mark.parametrize(
    ("answer", "reason", "hint"),
    [
        (Answer(401, SECRET.encode()), "unauthorized", "key"),
        (Answer(403, b"Invalid Host header"), "unauthorized", "headers"),
        (Answer(404, {"detail": "Not Found"}), "unreachable", "base URL"),
        (Answer(405), "unreachable", "base URL"),
        (Answer(302, headers={"Location": "/login"}), "unreachable", "base URL"),
        (Answer(200, b"<html>Sign in</html>"), "unreachable", "base URL"),
        (Answer(500), "unreachable", "HTTP 500"),
        (Answer(507), "unreachable", "HTTP 507"),
        (Answer(429), "throttled", "HTTP 429"),
    ],
)
def test_a_failure_that_is_not_the_scores_fault_keeps_them(destination, stand_in, answer, reason, hint):
    stand_in.answer = lambda _: answer

    with pytest.raises(RetryableSendError, match=hint) as caught:
        destination.send([score_of(), score_of()])

    assert caught.value.reason == reason
    assert SECRET not in str(caught.value)


def test_a_refused_score_is_tried_afresh_when_it_is_sent_again(destination, stand_in):
    stand_in.answer = lambda request: Answer(400 if request.method == "POST" else 404, SECRET.encode())
    score = score_of()
    assert destination.send([score]).refused == [(score, "HTTP 400")]

    stand_in.answer = lambda _: Answer(200, {"data": [], "assessment": {}, "id": "1"})

    assert destination.send([score]).refused == []
    assert stand_in.accepted[0].path.startswith(("/prefix/v1/", "/prefix/api/"))
