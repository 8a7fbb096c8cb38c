"""Getting a batch of scores through one destination, and halving it to find the scores at fault."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from tracescore.core.score import Score
from tracescore.exporter.destination import Destination, Outcome, PermanentSendError, RetryableSendError, Status

log = structlog.get_logger()


@dataclass
class Receipt:
    """The scores that a destination did not accept. It accepted all the others."""

    refused: list[tuple[Score, str]] = field(default_factory=list)
    """Each with its permanent error."""
    trace_missing: list[Score] = field(default_factory=list)


class Sender:
    """Remembers how far it got, so that a batch which needs more requests than a rate limit allows still ends."""

    def __init__(self, name: str, destination: Destination, count_bug: Callable[[], None] = lambda: None) -> None:
        self._name, self._destination, self._count_bug = name, destination, count_bug
        self._results: dict[tuple[str, ...], Status | str] = {}
        """By score key, a status or the message of a permanent error."""
        self._batch_size = destination.max_batch_size
        self._logged_bugs: set[str] = set()

    def send(self, scores: Sequence[Score]) -> Receipt:
        """Raises RetryableSendError. A retry with the same scores goes on from where this stopped."""
        results = self._results = {s.key: self._results[s.key] for s in scores if s.key in self._results}
        pending = scores
        try:
            while pending := [score for score in pending if score.key not in results]:
                self._record_or_halve(self._attempt(pending[: self._batch_size]))
        except RetryableSendError as error:
            if error.reason != "throttled":
                # An outage can be long enough for the missing traces to arrive.
                self._results = {key: result for key, result in results.items() if result is not Status.TRACE_MISSING}
            raise
        self._results, receipt = {}, Receipt()
        for score in scores:
            if isinstance(result := results[score.key], str):
                receipt.refused.append((score, result))
            elif result is Status.TRACE_MISSING:
                receipt.trace_missing.append(score)
        return receipt

    def _attempt(self, batch: Sequence[Score]) -> Outcome:
        try:
            return self._destination.send(batch)
        except RetryableSendError:
            raise
        except PermanentSendError as error:
            return Outcome(batch, error)
        except Exception as bug:  # noqa: BLE001 - a bug in one destination must not stop the service
            return Outcome(batch, self._report_bug(bug))

    def _record_or_halve(self, outcome: Outcome) -> None:
        """The batch halves until the score at fault stands alone, and doubles again with each other outcome."""
        scores, result = outcome
        if isinstance(result, PermanentSendError) and result.splittable and len(scores) > 1:
            self._batch_size = len(scores) // 2
        else:
            kept = result if isinstance(result, Status) else str(result)
            self._results.update((score.key, kept) for score in scores)
            self._batch_size = min(self._batch_size * 2, self._destination.max_batch_size)

    def _report_bug(self, bug: Exception) -> PermanentSendError:
        """Keeps the exception's type and frames. Its message and its causes may quote a key or a run's content."""
        frame = traceback.extract_tb(bug.__traceback__)[-1]
        summary = f"a bug in tracescore: {type(bug).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        error = PermanentSendError(summary, splittable=True).with_traceback(bug.__traceback__)
        self._count_bug()
        if summary not in self._logged_bugs:
            self._logged_bugs.add(summary)
            log.error("a bug in a destination; please report it", destination=self._name, exc_info=error)
        return error
