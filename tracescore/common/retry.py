"""The one retry loop: exponential backoff with jitter, which honours a server's Retry-After."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Generic, TypeVar

from tracescore.common.errors import RetryableError
from tracescore.common.numbers import as_number

MAX_BACKOFF = 30.0
MAX_RETRY_AFTER = 600.0

Result = TypeVar("Result")
Error = TypeVar("Error", bound=RetryableError)


@dataclass(frozen=True)
class FailedAttempt(Generic[Error]):
    error: Error
    number: int
    """From 1."""
    pause: float
    """The seconds until the next attempt, if there is one."""


def retry(
    action: Callable[[], Result],
    *,
    on: type[Error],
    should_retry: Callable[[FailedAttempt[Error]], bool],
    sleep: Callable[[float], bool | None],
    max_backoff: float = MAX_BACKOFF,
) -> Result:
    """Call `action` until it does not raise `on`. Any other error is permanent, and is raised at once.

    `should_retry` sees every failure, so it is also the place to log and count them. The last error is raised when it
    returns false, or when `sleep` returns true, as the `wait` of a stop event does.
    """
    numbers = itertools.count(1)
    while True:
        try:
            return action()
        except on as error:
            number = next(numbers)
            pause = max(_backoff(number, max_backoff), error.retry_after or 0)
            if not should_retry(FailedAttempt(error, number, pause)) or sleep(pause):
                raise


def _backoff(failures: int, longest: float) -> float:
    """Doubles from a second. The jitter keeps senders that failed together from coming back together."""
    return min(2.0 ** min(failures - 1, 20), longest) * random.uniform(0.5, 1)


def retry_after(header: str | None, now: float) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or a date."""
    seconds = as_number((header or "").strip())
    if seconds is None:
        try:
            seconds = parsedate_to_datetime(header or "").timestamp() - now
        except (ValueError, OverflowError):
            return None
    return min(max(seconds, 0), MAX_RETRY_AFTER)
