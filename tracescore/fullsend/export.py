"""Sending new scores to the job's OTLP endpoints. Nothing here can fail the job or hold it up for long."""

from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from functools import partial

import structlog
from opentelemetry.trace import format_trace_id, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tracescore.common.background import in_background
from tracescore.common.clock import Clock
from tracescore.common.errors import UserError
from tracescore.common.retry import FailedAttempt, retry
from tracescore.core.score import Score
from tracescore.exporter.destination import RetryableSendError
from tracescore.exporter.destinations.otel_environment import destinations_from
from tracescore.exporter.destinations.otlp import OtlpSettings
from tracescore.exporter.sender import Sender

EXPORT_SECONDS = 12.0
"""Leaves the process time to start and end within the 15 s that jobs allow."""
MAX_ATTEMPTS = 3
BATCH_SIZE = 500

_FAILED = "could not export every score; the rows are written"

log = structlog.get_logger()


def export(
    scores: Sequence[Score], environment: Mapping[str, str], clock: Clock, seconds: float = EXPORT_SECONDS
) -> None:
    unsampled = _unsampled_trace(environment)
    scores = [score for score in scores if score.subject.trace_id != unsampled]
    if not scores:
        return
    try:
        destinations = destinations_from(environment)
    except UserError as error:
        log.warning(_FAILED, error=str(error))
        return
    deadline = clock.monotonic() + seconds
    # Side by side, so that a silent destination does not use up the other's time.
    sending = {in_background(partial(_send_all, each, scores, clock, deadline)): each.name for each in destinations}
    finished, _ = wait(sending, seconds)
    for future, name in sending.items():
        if future not in finished:
            log.warning(_FAILED, destination=name, error=f"gave up after {seconds:g} s")
        elif failure := future.exception():
            # Only our own messages are known to hold no secret.
            why = str(failure) if isinstance(failure, RetryableSendError) else type(failure).__name__
            log.warning(_FAILED, destination=name, error=why)
        elif refused := future.result():
            log.warning(_FAILED, destination=name, refused=len(refused), error=refused[0][1])
        else:
            log.info("exported the new scores", destination=name)


def _unsampled_trace(environment: Mapping[str, str]) -> str | None:
    """fullsend exported none of this trace's spans, so its scores would have nothing to hang from."""
    context = TraceContextTextMapPropagator().extract({"traceparent": environment.get("TRACEPARENT", "").strip()})
    parent = get_current_span(context).get_span_context()
    return format_trace_id(parent.trace_id) if parent.is_valid and not parent.trace_flags.sampled else None


def _send_all(
    settings: OtlpSettings, scores: Sequence[Score], clock: Clock, deadline: float
) -> list[tuple[Score, str]]:
    """Returns those that were refused. Raises RetryableSendError."""

    def should_retry(failed: FailedAttempt[RetryableSendError]) -> bool:
        in_time = clock.monotonic() + failed.pause < deadline
        # Nobody can fix a key while the job waits.
        return failed.number < MAX_ATTEMPTS and in_time and failed.error.reason != "unauthorized"

    sender, refused = Sender(settings.name, settings.open(clock)), []
    for start in range(0, len(scores), BATCH_SIZE):
        send = partial(sender.send, scores[start : start + BATCH_SIZE])
        refused += retry(send, on=RetryableSendError, should_retry=should_retry, sleep=clock.sleep).refused
    return refused
