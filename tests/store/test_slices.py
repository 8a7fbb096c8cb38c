from contextlib import closing

import pytest

from support.sliced_scores import commit, sliced
from tracescore.store.ledger import Ledger
from tracescore.store.ledger.slices import HOUR, IN_USE_SECONDS, MAX_VALUES


@pytest.fixture
def opened(ledger_place, clock, stack):
    return lambda: stack.enter_context(closing(Ledger(ledger_place, clock)))


def releases(ledger, time, *names, agent="ops"):
    scores = commit(ledger, *(sliced(time, 1, agent=agent, release=name) for name in names))
    return [score.subject.dimensions["release"] for score in scores]


def test_values_are_bounded_for_each_agent_across_restarts_and_old_ones_give_way(opened, clock):
    many = releases(opened(), clock.time(), *(f"r{number:03}" for number in range(MAX_VALUES + 50)))
    assert (len(set(many)), many.count("other")) == (MAX_VALUES + 1, 50)

    ledger = opened()
    assert releases(ledger, clock.time(), "r000", "new") == ["r000", "other"]
    assert releases(ledger, clock.time(), "new", agent="billing") == ["new"]
    clock.sleep(IN_USE_SECONDS + HOUR)
    assert releases(ledger, clock.time(), "new") == ["new"]


def test_a_later_score_has_the_dimensions_that_its_run_was_recorded_with(opened, clock):
    [first] = commit(ledger := opened(), sliced(clock.time(), 1, release="v1", tenant="a"))
    [later] = commit(ledger, [first._replace(name="tone", subject=first.subject._replace(dimensions={}))])

    assert later.subject.dimensions == {"release": "v1", "tenant": "a"}
    asked = {"since": 0, "step": HOUR, "agent": None, "name": None, "after": None, "limit": 9}
    assert len(ledger.scores.counts.series(**asked, dimensions={"tenant": "a"})) == 2


def test_slices_are_pruned_with_their_scores(opened, clock):
    releases(ledger := opened(), clock.time(), "old")
    clock.sleep(5 * HOUR)
    releases(ledger, clock.time(), "new")
    ledger.scores.prune(clock.time() - HOUR)
    ledger.slices.prune(clock.time() - HOUR)

    assert ledger.slices.values(0) == {"release": ["new"]}
    with ledger.database.reading() as transaction:
        assert [len(transaction.rows(f"SELECT * FROM {table}")) for table in ("slices", "slice_counts")] == [1, 1]
