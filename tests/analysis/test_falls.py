import pytest

from tracescore.analysis.falls import Cell, confirm_fall, find_fall, find_onset
from tracescore.core.tally import Tally


def day(failures, releases=lambda hour: ["v1"]):
    """Each hour has 100 runs of each release for each of four tenants."""
    return [
        Cell(hour, {"model": f"for {release}", "release": release, "tenant": tenant}, Tally(100 - failed, failed))
        for hour in range(24)
        for release in releases(hour)
        for tenant in "abcd"
        for failed in [failures(hour, release, tenant)]
    ]


def named(fall):
    return [(suspect.dimension, suspect.value) for suspect in fall.suspects]


@pytest.mark.parametrize("failures", [lambda *_: 3, lambda hour, *_: 30 if hour < 18 else 3])
def test_a_steady_or_rising_rate_has_no_fall(failures):
    assert find_fall(day(failures)) is None


def test_one_period_or_none_has_no_fall():
    assert find_fall([]) is find_fall([Cell(0, {}, Tally(1, 99))]) is None


def test_a_fall_everywhere_is_dated_and_has_no_suspect():
    fall = find_fall(day(lambda hour, *_: 20 if hour >= 18 else 3, lambda hour: ["v1", "v2"][: 1 + (hour >= 18)]))

    assert (fall.since, fall.before.rate, fall.after.rate, fall.suspects) == (18, 0.97, 0.8, [])


def test_tenants_that_fell_are_named_and_one_that_was_always_worse_is_not():
    def failures(hour, _, tenant):
        return 40 if tenant == "a" else {"b": 60, "c": 30}.get(tenant, 3) if hour >= 18 else 3

    assert named(find_fall(day(failures))) == [("tenant", "b"), ("tenant", "c")]


@pytest.mark.parametrize("after", [["v1", "v2"], ["v2"]], ids=["beside the old one", "in its place"])
def test_a_new_release_is_named_before_the_model_that_came_with_it(after):
    cells = day(lambda _, release, __: 45 if release == "v2" else 3, lambda hour: after if hour >= 18 else ["v1"])

    assert find_fall(cells).suspects == [("release", "v2", 0.97, 0.55, pytest.approx(1))]


def test_a_fall_in_a_few_long_conversations_is_within_chance():
    cells = [Cell(0, {}, Tally(200, 0)), Cell(1, {}, Tally(60, 20))]

    assert find_fall(cells).since == 1
    assert find_fall(cells, design_effect=20) is None


def test_a_steep_fall_in_a_small_tenant_is_found_though_the_whole_rate_barely_moves():
    large = [Cell(hour, {"tenant": "large"}, Tally(900, 100)) for hour in (0, 1)]
    small = [Cell(0, {"tenant": "small"}, Tally(40, 0)), Cell(1, {"tenant": "small"}, Tally(0, 40))]

    assert named(find_fall(large + small)) == [("tenant", "small")]
    assert find_fall([cell._replace(dimensions={}) for cell in large + small]) is None


def test_a_value_that_held_steady_while_others_rose_is_no_suspect():
    def failures(hour, _, tenant):
        before, after = {"a": (3, 90), "b": (3, 3)}.get(tenant, (25, 3))
        return after if hour >= 18 else before

    assert named(find_fall(day(failures))) == [("tenant", "a")]


def test_nothing_is_new_when_the_earlier_runs_have_no_recorded_dimensions():
    onset = find_onset({0: Tally(970, 30), 1: Tally(600, 400)})

    assert confirm_fall(onset, [Cell(1, {"release": "v1"}, Tally(600, 400))]).suspects == []
