import pytest

from tracescore.receiver.otlp.in_transit import RETRY_GRACE_SECONDS, InTransit
from tracescore.receiver.runs.examination import MAX_WAIT


@pytest.fixture
def in_transit(clock):
    return InTransit(clock.monotonic)


def test_overlapping_requests_hold_the_watermark_no_longer_than_one_of_them_takes(in_transit, clock):
    in_transit.expect_retry()
    earlier = in_transit.begin()
    for second in range(100):
        clock.sleep(1)
        later = in_transit.begin()
        in_transit.end(earlier)
        earlier = later
        if second > RETRY_GRACE_SECONDS:
            assert in_transit.watermark() == clock.monotonic()


def test_a_retry_that_is_slow_to_arrive_counts_from_the_first_attempt(in_transit, clock):
    first_attempt = clock.monotonic()
    with in_transit.request():
        clock.sleep(1)
        in_transit.expect_retry()
    clock.sleep(5)
    with in_transit.request():
        clock.sleep(15)
        assert in_transit.watermark() == first_attempt
    assert in_transit.watermark() == clock.monotonic()


def test_a_client_that_stalls_again_and_again_holds_the_watermark_only_so_far_back(in_transit, clock):
    for _ in range(10):
        with in_transit.request():
            clock.sleep(30)
            in_transit.expect_retry()
        assert in_transit.watermark() == clock.monotonic() - MAX_WAIT
    clock.sleep(RETRY_GRACE_SECONDS)
    assert in_transit.watermark() == clock.monotonic()
