import pytest

from tracescore.common.errors import RetryableError
from tracescore.common.retry import retry


def failing(*errors):
    remaining = list(errors)

    def action():
        if remaining:
            raise remaining.pop(0)
        return "done"

    return action


def always(_attempt):
    return True


def test_pauses_double_up_to_the_limit_unless_a_server_asks_for_longer():
    throttled, pauses = RetryableError(), []
    throttled.retry_after = 90
    action = failing(*[RetryableError()] * 4, throttled)
    assert retry(action, on=RetryableError, should_retry=always, sleep=pauses.append, max_backoff=4) == "done"
    assert all(longest / 2 <= pause <= longest for pause, longest in zip(pauses[:-1], [1, 2, 4, 4], strict=True))
    assert pauses[-1] == 90


def test_a_permanent_error_is_raised_at_once():
    with pytest.raises(KeyError):
        retry(failing(KeyError()), on=RetryableError, should_retry=always, sleep=pytest.fail)


def test_giving_up_raises_the_last_error_without_another_pause():
    action, pauses = failing(*map(RetryableError, "abc")), []
    with pytest.raises(RetryableError, match="b"):
        retry(action, on=RetryableError, should_retry=lambda attempt: attempt.number < 2, sleep=pauses.append)
    assert len(pauses) == 1


def test_a_stop_during_a_pause_ends_the_retries():
    with pytest.raises(RetryableError):
        retry(failing(RetryableError()), on=RetryableError, should_retry=always, sleep=lambda _: True)
