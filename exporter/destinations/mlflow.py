"""MLflow: a score is a feedback assessment on the run's root span, or on the trace if the run has no root."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, Self

from pydantic import model_validator

from tracescore.common.clock import Clock
from tracescore.common.options import Duration, Secret
from tracescore.core.score import Label, Score
from tracescore.exporter.destination import Destination, Refused
from tracescore.exporter.destinations.backend import (
    WAIT_FOR_TRACE,
    Backend,
    Fate,
    Step,
    basic,
    bearer,
    is_judged,
    metadata,
    run_end,
)
from tracescore.exporter.transport.connection import Connection
from tracescore.exporter.transport.http_client import Reply, Unauthorized

_DENIED = Reply(403, b"Permission denied")
"""What a signed-in user who is no admin hears of a missing trace, and of one that they may not edit."""


class MlflowSettings(Connection):
    type: Literal["mlflow"]
    token: Secret | None = None
    username: str | None = None
    password: Secret | None = None
    wait_for_trace: Duration = WAIT_FOR_TRACE

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        if bool(self.username) != bool(self.password) or (self.token and self.password):
            raise ValueError("give either a token, or a username and a password")
        return self

    @property
    def authorization(self) -> str | None:
        return basic(self.username, self.password) if self.username and self.password else bearer(self.token)

    def open(self, clock: Clock) -> Destination:
        return Mlflow(self, clock)


class Mlflow(Backend):
    product = "MLflow"

    def __init__(self, settings: MlflowSettings, clock: Clock) -> None:
        super().__init__(settings, clock, settings.authorization)
        self.wait_for_trace = settings.wait_for_trace

    def step(self, scores: Sequence[Score]) -> Step:
        first = scores[0]
        fate = self._create(_assessment(first))
        if fate is Fate.EARLY:
            return Step([score for score in scores if score.subject.trace_id == first.subject.trace_id], fate)
        return Step([first], fate)

    def request(self, method: str, path: str, document: Any = None) -> Reply:
        try:
            return super().request(method, path, document)
        except Unauthorized as error:
            if error.reply != _DENIED:
                raise
            return error.reply

    def _create(self, assessment: dict[str, Any]) -> Fate | Refused:
        trace = f"/api/3.0/mlflow/traces/{assessment['trace_id']}"
        post = partial(self.request, "POST", f"{trace}/assessments", {"assessment": assessment})
        reply = post()
        if reply == _DENIED:
            if not self.request("GET", trace).ok:
                return Fate.EARLY
            # The trace may have arrived between those two requests.
            if (reply := post()) == _DENIED:
                return Refused("HTTP 403: this MLflow user needs the EDIT permission on the trace's experiment")
        if _holds_assessment(reply):
            return Fate.TAKEN
        if reply.status == 404 and reply.json_object().get("error_code") == "RESOURCE_DOES_NOT_EXIST":
            return Fate.EARLY
        if reply.status in (400, 500):
            # MLflow also answers 500 to an id that it already has, and 400 to some wrong URLs.
            lookup = self.request("GET", f"{trace}/assessments/{assessment['assessment_id']}")
            if _holds_assessment(lookup):
                return Fate.TAKEN
            if lookup.status == 400:
                raise self.unavailable(lookup)
        return self.failure(reply)


def _holds_assessment(reply: Reply) -> bool:
    return reply.ok and "assessment" in reply.json_object()


def _assessment(score: Score) -> dict[str, Any]:
    assessment = {
        "assessment_id": f"a-{score.stable_id.hex()}",
        "assessment_name": score.name,
        "trace_id": f"tr-{score.subject.trace_id}",
        "span_id": score.subject.span_id,
        "source": {
            "source_type": "LLM_JUDGE" if is_judged(score) else "CODE",
            "source_id": f"tracescore/{score.version}",
        },
        "feedback": _feedback(score),
        "rationale": score.explanation,
        "metadata": metadata(score),
        # Left out, these would be stored as 1970 and as overridden.
        "create_time": run_end(score),
        "last_update_time": run_end(score),
        "valid": True,
    }
    return {key: value for key, value in assessment.items() if value}


def _feedback(score: Score) -> dict[str, Any]:
    if score.label is Label.ERROR:
        return {"value": None, "error": {"error_code": score.reason or "error", "error_message": score.explanation}}
    return {"value": score.value if score.has_value else None}
