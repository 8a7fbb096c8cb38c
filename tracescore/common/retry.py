"""How long to wait before trying a server again."""

import random
from email.utils import parsedate_to_datetime

from tracescore.common.numbers import as_number

MAX_RETRY_AFTER = 600.0


def backoff(failures: int, longest: float = 30.0) -> float:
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
