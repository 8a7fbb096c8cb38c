"""The delivery loop, against destinations that misbehave."""

from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry
from structlog.testing import capture_logs

from support.commands import json_lines, tracescore
from support.scores import a_score
from tracescore.exporter.delivery import Delivery
from tracescore.exporter.delivery_metrics import DeliveryMetrics
from tracescore.exporter.destination import Destination, Receipt, Refused, Unavailable
from tracescore.store.ledger import Entry, Ledger


class Scripted(Destination):
    wait_for_trace = 300

    def __init__(self):
        self.taken, self.react = [], lambda scores: Receipt()

    def send(self, scores):
        receipt = self.react(scores)
        self.taken += [score for score in scores if score not in receipt.early]
        return receipt


def raising(error, when=lambda scores: True):
    def react(scores):
        if when(scores):
            raise error
        return Receipt()

    return react


@pytest.fixture
def ledger(ledger_place, clock, stack):
    return stack.enter_context(closing(Ledger(ledger_place, clock)))


@pytest.fixture
def destination():
    return Scripted()


@pytest.fixture
def delivery(ledger, destination, clock):
    return Delivery("a", destination, ledger.outbox, DeliveryMetrics(CollectorRegistry()), clock)


def record(ledger, count, destinations=("a",)):
    return ledger.commit(Entry([a_score() for _ in range(count)]), destinations).scores


def ledger_variable(place):
    if isinstance(place, Path):
        return {"TRACESCORE_DATA_DIR": str(place)}
    return {"TRACESCORE_DATABASE_URL": place.get_secret_value()}


def drain(delivery):
    while delivery.step() == 0:
        pass


def test_scores_go_out_in_order_and_each_destination_keeps_its_own_place(ledger, delivery, destination):
    scores = record(ledger, 700, ["a", "b"]) + record(ledger, 3, ["a", "b"])
    drain(delivery)
    assert destination.taken == scores
    assert {name: backlog.pending for name, backlog in ledger.outbox.backlogs().items()} == {"b": 703}


def test_an_outage_loses_nothing_backs_off_and_is_logged_once(ledger, delivery, destination):
    scores = record(ledger, 2)
    destination.react = raising(Unavailable("unreachable", "down"))
    with capture_logs() as logs:
        pauses = [delivery.step() for _ in range(10)]
    assert pauses[0] <= 1 < 15 <= pauses[-1] <= 30
    assert len(logs) == 1
    destination.react = raising(Unavailable("throttled", "slow down", retry_after=120))
    assert delivery.step() == 120
    destination.react = Scripted().react
    drain(delivery)
    assert destination.taken == scores


def test_one_refused_score_is_set_aside_listed_and_sent_again(ledger, delivery, destination, ledger_place):
    scores = record(ledger, 20)
    destination.react = raising(Refused("HTTP 413", divisible=True), when=lambda batch: scores[7] in batch)
    drain(delivery)
    assert destination.taken == scores[:7] + scores[8:]

    def deliveries(*arguments):
        return tracescore("deliveries", *arguments, env=ledger_variable(ledger_place)).stdout

    assert "a: 0 waiting, 1 refused\n       1  HTTP 413" in deliveries("list")
    [row] = json_lines(deliveries("list", "--json"))
    assert (row["destination"], row["trace_id"]) == ("a", scores[7].subject.trace_id)

    destination.react = Scripted().react
    assert "Queued 1" in deliveries("retry", "a")
    drain(delivery)
    assert (destination.taken[-1], ledger.outbox.backlogs()) == (scores[7], {})


def test_an_early_score_waits_without_holding_up_others_and_is_set_aside_in_the_end(
    ledger, delivery, destination, clock
):
    [early] = record(ledger, 1)
    destination.react = lambda scores: Receipt(early=[score for score in scores if score == early])
    drain(delivery)
    later = record(ledger, 1)
    drain(delivery)
    assert destination.taken == later
    for elapsed in range(0, 400, 10):
        assert ledger.outbox.backlogs()["a"].pending or elapsed >= 300
        clock.sleep(10)
        drain(delivery)
    assert ledger.outbox.backlogs()["a"][:2] == (0, 1)


def test_a_clock_that_is_set_back_does_not_strand_a_postponed_score(ledger, delivery, destination, clock):
    scores = record(ledger, 1)
    destination.react = lambda batch: Receipt(early=list(batch))
    drain(delivery)
    clock.date_offset -= 86400
    destination.react = Scripted().react
    drain(delivery)
    assert destination.taken == scores


def test_explanations_can_be_left_out(ledger, destination, clock):
    record(ledger, 1)
    drain(Delivery("a", destination, ledger.outbox, DeliveryMetrics(CollectorRegistry()), clock, explanations=False))
    assert destination.taken[0].explanation == ""


def test_an_outage_does_not_count_as_waiting_for_a_trace(ledger, delivery, destination, clock):
    record(ledger, 1)
    for react in (lambda batch: Receipt(early=list(batch)), raising(ZeroDivisionError())):
        destination.react = react
        clock.sleep(1000)
        delivery.step()
    destination.react = lambda batch: Receipt(early=list(batch))
    delivery.step()
    assert ledger.outbox.backlogs()["a"][:2] == (1, 0)
