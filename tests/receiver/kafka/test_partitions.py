"""Scoring from partitions, without a broker: the test hands over messages and says where the log ends."""

from contextlib import closing

import pytest

from support.pipeline import HOUR, Replica
from support.telemetry import fullsend_trace
from tracescore.receiver.kafka.partitions import FOLDER_NAME


@pytest.fixture
def replica(tmp_path, ledger_place, stack):
    return lambda **limits: stack.enter_context(closing(Replica(tmp_path, limits=limits, place=ledger_place)))


def test_runs_settle_and_are_abandoned_only_while_the_end_of_the_log_is_in_sight(replica):
    service, ended, rootless = replica(abandon_after=20), fullsend_trace(), fullsend_trace()
    service.read(ended)
    service.read(rootless, rootless.spans[1:])
    service.wait(3 * HOUR)
    service.idle(30, unread=1)
    assert service.labels() == []
    assert service.buffer.owned[0].time.lag() > 3 * HOUR
    service.idle(3)
    assert service.labels() == ["pass"] * 2
    service.idle(20)
    assert service.labels() == ["pass"] * 2 + ["skip"] * 2


def test_a_date_that_is_set_back_does_not_stop_the_scoring(replica):
    service = replica()
    service.read(fullsend_trace())
    service.clock.date_offset -= HOUR
    service.idle(4)
    assert service.labels() == ["pass"] * 2


def test_a_gap_in_the_log_abandons_nothing(replica):
    service, trace = replica(), fullsend_trace()
    service.read(trace, trace.spans[1:], ago=5 * HOUR)
    service.read(fullsend_trace())
    service.read(trace, [trace.root])
    service.idle(3)
    assert service.labels() == ["pass"] * 4


def test_a_replica_that_stays_behind_keeps_scoring_and_a_wrong_timestamp_does_not_stop_it(replica):
    service = replica()
    for second in range(20):
        service.read(fullsend_trace(), ago=-10 * HOUR if second == 3 else HOUR)
        service.clock.sleep(1)
    assert len(service.scores) == 2 * 18
    assert service.metric("tracescore_time_to_score_seconds_bucket", le="60.0") == 0


def test_a_backlog_that_was_written_in_a_burst_evicts_no_open_run(replica):
    service, slow = replica(size=2**16), fullsend_trace()
    service.read(slow, slow.spans[1:], ago=HOUR)
    for _ in range(100):
        service.read(fullsend_trace(), ago=HOUR)
    service.read(slow, [slow.root], ago=HOUR)
    service.idle(3)
    assert service.labels() == ["pass"] * 202


def test_a_partition_that_is_behind_holds_up_no_other_and_may_use_their_room(replica):
    service, big = replica(size=2**16), fullsend_trace(tools=300)
    service.read(fullsend_trace(), number=1)
    service.read(big, big.spans[1:], ago=HOUR)
    service.idle(3, number=1)
    assert service.labels() == ["pass"] * 2
    assert 2**15 < service.buffer.state().size < 2**16


def test_the_checkpoint_is_the_oldest_message_of_a_run_that_is_still_open(replica):
    service, trace = replica(), fullsend_trace()
    first_run = list(trace.spans)
    second_root = trace.fullsend(parent=trace.root)
    service.read(trace, first_run)
    service.read(fullsend_trace())
    service.read(trace, trace.spans[len(first_run) + 1 :])
    assert service.checkpoint() == 0
    service.idle(35)
    assert (len(service.scores), service.checkpoint()) == (4, 2)
    assert service.buffer.owned[0].replay_seconds() == 35
    service.read(trace, [second_root])
    service.idle(3)
    assert (service.labels(), service.checkpoint()) == (["pass"] * 6, 4)


def test_a_new_owner_finishes_open_runs_and_does_not_score_half_replayed_ones(replica):
    service, closed, still_open = replica(abandon_after=20), fullsend_trace(), fullsend_trace()
    service.read(closed, closed.spans[:3])
    service.read(still_open, still_open.spans[1:])
    service.read(closed, closed.spans[3:])
    service.idle(3)
    assert service.checkpoint() == 1
    service.buffer.revoke(0)
    assert (service.buffer.state().traces, list((service.folder / FOLDER_NAME).iterdir())) == (0, [])

    service.buffer.assign(0)
    for offset in (1, 2):
        service.read_again(offset)
    service.read(still_open, [still_open.root])
    service.idle(25)
    assert (service.labels(), service.checkpoint()) == (["pass"] * 4, 4)
    assert service.metric("tracescore_records_late_total") == len(closed.spans) - 3
