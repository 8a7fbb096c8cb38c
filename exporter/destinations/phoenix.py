"""Arize Phoenix: a score is an annotation on the run's root span, or on the trace if the run has no root."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from tracescore.common.clock import Clock
from tracescore.common.options import Duration, Secret
from tracescore.core.score import Kind, Score
from tracescore.exporter.destination import Destination, Outcome, Status
from tracescore.exporter.destinations.backend import WAIT_FOR_TRACE, Backend, bearer, metadata
from tracescore.exporter.transport.connection import Connection

_MISSING_IDS = re.compile(rb"with IDs ([0-9a-f, ]+) do not exist")


class PhoenixSettings(Connection):
    type: Literal["phoenix"]
    api_key: Secret | None = None
    wait_for_trace: Duration = WAIT_FOR_TRACE

    def open(self, clock: Clock) -> Destination:
        return Phoenix(self, clock)


class Phoenix(Backend):
    product = "Phoenix"

    def __init__(self, settings: PhoenixSettings, clock: Clock) -> None:
        super().__init__(settings, clock, bearer(settings.api_key))
        self.wait_for_trace = settings.wait_for_trace

    def send(self, scores: Sequence[Score]) -> Outcome:
        target_type = _target_type(scores[0])
        batch = [score for score in scores if _target_type(score) == target_type]
        # Without `sync`, Phoenix says yes to everything and drops what it cannot place.
        reply = self.request(
            "POST", f"/v1/{target_type}_annotations?sync=true", {"data": list(map(_annotation, batch))}
        )
        if reply.ok and "data" in reply.json_object():
            return Outcome(batch, Status.ACCEPTED)
        if reply.status == 404 and (match := _MISSING_IDS.search(reply.body)):
            # It stored none of the batch, so the others go again in the next request.
            missing = match[1].decode().split(", ")
            if waiting := [score for score in batch if _target(score) in missing]:
                return Outcome(waiting, Status.TRACE_MISSING)
        return Outcome(batch, self.permanent_error(reply))


def _target_type(score: Score) -> str:
    return "span" if score.subject.span_id else "trace"


def _target(score: Score) -> str:
    return score.subject.span_id or score.subject.trace_id


def _annotation(score: Score) -> dict[str, Any]:
    return {
        f"{_target_type(score)}_id": _target(score),
        "name": score.name,
        # Phoenix keeps one annotation for each target, name and identifier.
        "identifier": f"tracescore/{score.version}",
        "annotator_kind": "LLM" if score.kind is Kind.JUDGE else "CODE",
        "result": {
            "label": score.label,
            "score": score.value if score.has_value else None,
            "explanation": score.explanation or None,
        },
        "metadata": metadata(score),
    }
