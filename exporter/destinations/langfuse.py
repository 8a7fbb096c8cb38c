"""Langfuse: a score on the run's root observation. It links the two whichever comes first, so no score is early."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import Annotated, Any, Literal

from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from pydantic import AfterValidator

from tracescore.common.clock import Clock
from tracescore.common.options import Secret
from tracescore.core.score import Score
from tracescore.exporter.destination import Destination, Refused
from tracescore.exporter.destinations.backend import Backend, Fate, Step, basic, metadata, run_end
from tracescore.exporter.transport.connection import Connection

_ENVIRONMENT_NAME = re.compile(r"(?!langfuse)[a-z0-9_-]{1,40}")
_ENVIRONMENT_ATTRIBUTES = ("langfuse.environment", "deployment.environment.name", "deployment.environment")


def _environment_name(name: str) -> str:
    if not _ENVIRONMENT_NAME.fullmatch(name):
        raise ValueError("expected up to 40 lower-case letters, digits, - and _, not starting with 'langfuse'")
    return name


class LangfuseSettings(Connection):
    type: Literal["langfuse"]
    public_key: Secret
    secret_key: Secret
    environment: Annotated[str, AfterValidator(_environment_name)] | None = None

    def open(self, clock: Clock) -> Destination:
        return Langfuse(self, clock)


class _Form(Enum):
    """How the server takes scores."""

    LIST = auto()
    IN_DOUBT = auto()
    SINGLE = auto()


class Langfuse(Backend):
    product = "Langfuse"

    def __init__(self, settings: LangfuseSettings, clock: Clock) -> None:
        super().__init__(settings, clock, basic(settings.public_key.get_secret_value(), settings.secret_key))
        self._environment = settings.environment
        self._form = _Form.LIST

    def step(self, scores: Sequence[Score]) -> Step:
        if self._form is _Form.LIST:
            fate = self._post([self._document(score) for score in scores])
            if fate is Fate.TAKEN or len(scores) > 1:
                return Step(scores, fate)
            # Older servers refuse even a list of one.
            self._form = _Form.IN_DOUBT
        fate = self._post(self._document(scores[0]))
        if self._form is _Form.IN_DOUBT:
            self._form = _Form.SINGLE if fate is Fate.TAKEN else _Form.LIST
        return Step(scores[:1], fate)

    def _post(self, document: Any) -> Fate | Refused:
        reply = self.request("POST", "/api/public/scores", document)
        answer = reply.json_object()
        if reply.status == 207:
            # It does not say which. Sending the accepted ones again is safe, since their ids and times are fixed.
            return Refused("HTTP 207: Langfuse rejected the score", divisible=answer.get("accepted") != 0)
        if reply.status == 202 or (reply.ok and "id" in answer):
            return Fate.TAKEN
        return self.failure(reply)

    def _document(self, score: Score) -> dict[str, Any]:
        document = {
            # A repeat replaces a score only if id, name and date all agree.
            "id": score.stable_id.hex(),
            "timestamp": run_end(score),
            "traceId": score.subject.trace_id,
            "observationId": score.subject.span_id,
            "environment": self._environment or _environment_of(score),
            "comment": score.explanation,
            "metadata": metadata(score),
        }
        return {key: value for key, value in document.items() if value} | _result(score)


def _result(score: Score) -> dict[str, Any]:
    if score.has_value:
        return {"name": score.name, "dataType": "NUMERIC", "value": score.value}
    # Every score needs a value, so these go under a name that no chart of the numbers includes.
    return {"name": f"{score.name}.unscored", "dataType": "CATEGORICAL", "value": score.label}


def _environment_of(score: Score) -> str | None:
    """The one that the trace is filed under. Langfuse's pages filter scores and traces by it alike."""
    attributes = {each.key: each.value.string_value for each in Resource.FromString(score.subject.resource).attributes}
    name = next((attributes[key] for key in _ENVIRONMENT_ATTRIBUTES if attributes.get(key)), "")
    return name if _ENVIRONMENT_NAME.fullmatch(name) else None
