import random
from math import log1p

import pytest

from tracescore.analysis.intervals import wilson
from tracescore.analysis.weighted_rates import WeightedCount, unaccounted, weighted_interval


def successes(rng, trials, chance):
    """A binomial draw that takes time in proportion to its result."""
    count, place = 0, 0.0
    while chance and (place := place + 1 + (chance < 1 and rng.expovariate(-log1p(-chance)) // 1)) <= trials:
        count += 1
    return count


@pytest.mark.parametrize(
    ("runs", "failing_today", "chance", "rate_of_failing", "rate_of_passing", "widest"),
    [
        (2000, 0.2, 0.25, 1.0, 0.75, 0.08),
        (10_000, 0.05, 0.01, 0.0, 0.9, 0.15),
        (10_000, 0.05, 0.01, 0.0, 1.0, 0.08),
        (10_000, 0.02, 0.01, 0.5, 0.99, 0.08),
        (1000, 0.5, 0.01, 0.0, 1.0, 0.5),
        (1000, 0.1, 0.01, 1.0, 0.5, 0.55),
        (500, 0.8, 0.02, 0.1, 0.95, 0.45),
        (40, 0.3, 1.0, 0.2, 0.9, 0.32),
    ],
)
def test_it_holds_the_true_rate_95_times_in_100(runs, failing_today, chance, rate_of_failing, rate_of_passing, widest):
    rng, trials, covered, width = random.Random(runs), 300, 0, 0.0
    truth = failing_today * rate_of_failing + (1 - failing_today) * rate_of_passing
    for _ in range(trials):
        certain = successes(rng, runs, failing_today)
        sampled = successes(rng, runs - certain, chance)
        first, second = successes(rng, certain, rate_of_failing), successes(rng, sampled, rate_of_passing)
        passed = WeightedCount.of([1] * first + [1 / chance] * second)
        failed = WeightedCount.of([1] * (certain - first) + [1 / chance] * (sampled - second))
        heaviest = 1 / chance if sampled else 1
        unseen = unaccounted(runs - certain, WeightedCount.of([1 / chance] * sampled), heaviest)
        low, high = weighted_interval(passed, failed, heaviest, unseen)
        assert low <= passed.total / (passed.total + failed.total) <= high
        covered, width = covered + (low <= truth <= high), width + high - low
    assert covered / trials >= 0.93
    assert width / trials <= widest


@pytest.mark.parametrize(("passed", "failed"), [(50, 0), (0, 50), (80, 20), (500, 500), (0, 0)])
def test_with_equal_weights_it_is_near_wilsons(passed, failed):
    found = weighted_interval(WeightedCount.of([7] * passed), WeightedCount.of([7] * failed), 7)
    assert found == pytest.approx(wilson(passed, passed + failed), abs=0.01)


def test_runs_that_had_no_chance_may_have_gone_either_way():
    low, high = weighted_interval(WeightedCount.of([1] * 5000), WeightedCount.of([1] * 5000), 1, unseen=10_000)
    assert (low, high) == pytest.approx((0.25, 0.75), abs=0.01)


@pytest.mark.parametrize(("population", "sampled", "wanted"), [(1500, 10, 0), (9000, 10, 8000), (30, 0, 30), (0, 0, 0)])
def test_a_sample_far_too_small_for_its_population_leaves_runs_unaccounted_for(population, sampled, wanted):
    assert unaccounted(population, WeightedCount.of([100] * sampled), 100) == wanted
