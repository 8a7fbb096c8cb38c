"""What the score APIs of tracing backends share: JSON requests, several of which may make up one delivery."""

import base64
import json
from abc import abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from pydantic import SecretStr

from tracescore.common.clock import Clock
from tracescore.core.score import Score
from tracescore.exporter.destination import Destination, Receipt, Refused, Unavailable
from tracescore.exporter.transport.connection import Connection
from tracescore.exporter.transport.http_client import HttpClient, Reply

WAIT_FOR_TRACE = 900.0
"""The default. A busy backend stores a trace minutes after it was sent."""


class Fate(Enum):
    TAKEN = auto()
    EARLY = auto()


class Step(NamedTuple):
    scores: Sequence[Score]
    fate: Fate | Refused


class Backend(Destination):
    """Remembers how far a delivery got, so that one which needs more requests than a rate limit allows still ends."""

    product: ClassVar[str]
    largest_batch: ClassVar[int] = 128

    def __init__(self, connection: Connection, clock: Clock, authorization: str | None) -> None:
        self._connection, self._client = connection, HttpClient(connection, clock)
        self._headers = {"Content-Type": "application/json"}
        if authorization:
            self._headers["Authorization"] = authorization
        self._fates: dict[tuple[str, ...], Fate | Refused] = {}
        self._batch_size = self.largest_batch

    @abstractmethod
    def step(self, scores: Sequence[Score]) -> Step:
        """Find out the fate of at least one of these. Raises Unavailable."""

    def send(self, scores: Sequence[Score]) -> Receipt:
        fates = self._fates = {score.key: self._fates[score.key] for score in scores if score.key in self._fates}
        try:
            while pending := [score for score in scores if score.key not in fates]:
                self._record(self.step(pending[: self._batch_size]))
        except Unavailable as error:
            if error.trouble != "throttled":
                # An outage can be long enough for the missing traces to arrive.
                self._fates = {key: fate for key, fate in fates.items() if fate is not Fate.EARLY}
            raise
        self._fates = {}
        return Receipt(
            refused=[(score, str(fates[score.key])) for score in scores if isinstance(fates[score.key], Refused)],
            early=[score for score in scores if fates[score.key] is Fate.EARLY],
        )

    def _record(self, step: Step) -> None:
        if isinstance(step.fate, Refused) and step.fate.divisible and len(step.scores) > 1:
            self._batch_size = len(step.scores) // 2
        else:
            self._fates.update((score.key, step.fate) for score in step.scores)
            self._batch_size = min(self._batch_size * 2, self.largest_batch)

    def request(self, method: str, path: str, document: Any = None) -> Reply:
        body = None if document is None else json.dumps(document).encode()
        return self._client.request(method, self._connection.endpoint.rstrip("/") + path, body, self._headers)

    def failure(self, reply: Reply) -> Refused:
        """Only a complaint about the scores themselves is final. For any other answer this raises Unavailable."""
        if (refusal := reply.refusal()).divisible:
            return refusal
        raise self.unavailable(reply)

    def unavailable(self, reply: Reply) -> Unavailable:
        problem = f"{self._connection.host}: HTTP {reply.status}"
        if reply.status < 500:
            problem += f" is no answer of {self.product}'s score API; check that `endpoint` is its base URL"
        return Unavailable("unreachable", problem)


def bearer(token: SecretStr | None) -> str | None:
    return f"Bearer {token.get_secret_value()}" if token else None


def basic(user: str, password: SecretStr) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password.get_secret_value()}".encode()).decode()


def is_judged(score: Score) -> bool:
    return "rubric_digest" in score.details


def metadata(score: Score) -> dict[str, str]:
    """All text, which every backend can store."""
    own = {
        "label": score.label,
        "version": score.version,
        "reason": score.reason,
        "agent": score.subject.agent,
        "work_item_id": score.subject.work_item_id,
    }
    present = {key: value for key, value in own.items() if value}
    return {key: str(value) for key, value in {**score.details, **present}.items()}


def run_end(score: Score) -> str:
    """As RFC 3339. It dates a score, so that a repeat is identical and a backlog does not shift the charts."""
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=score.subject.end_ns // 1000)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
