"""Scores and destinations for the tests of Phoenix, MLflow and Langfuse."""

import itertools
import time

from pydantic import TypeAdapter

from support.stand_in import Answer
from support.telemetry import genai_trace
from tracescore.core.score import Label, Score, Subject
from tracescore.exporter.destination import RetryableSendError
from tracescore.exporter.destinations.registry import AnyDestination
from tracescore.exporter.sender import Sender


def open_destination(kind, endpoint, **keys):
    """Behind a sender, as in the service."""
    settings = TypeAdapter(AnyDestination).validate_python({"name": kind, "type": kind, "endpoint": endpoint} | keys)
    return Sender(kind, settings.open(time))


def score_of(trace=None, label="pass", *, rootless=False, **fields):
    """A score of `trace`, or of a new one."""
    subject = Subject.of((trace or genai_trace()).run())
    subject = subject._replace(span_id="") if rootless else subject
    score = Score(subject, "outcome", "em-1@1", Label(label), float(label == "pass"), "why", None, {})
    return score._replace(**fields)


def throttled(answer, allowed):
    """Like `answer`, but with a 429 after every `allowed` requests."""
    turns = itertools.cycle([True] * allowed + [False])
    return lambda request: answer(request) if next(turns) else Answer(429)


def send_until_done(destination, scores, attempts=100):
    """Repeats the whole delivery, as the delivery loop does."""
    for _ in range(attempts):
        try:
            return destination.send(scores)
        except RetryableSendError as error:
            if error.reason != "throttled":
                raise
    raise AssertionError("the delivery makes no progress")
