"""How much evidence an alert needs, when it clears, and which environments raise it."""

import importlib.util
import random
from itertools import accumulate

import pytest
import yaml

from support.alert_stories import BAD, DAY, GOOD, HOUR, MEASUREMENT, NONE, UP, UP_FOR_DAYS, Story, anchors, scores
from support.deploy_files import RULES
from support.systems import REPOSITORY

BELOW = "TracescorePassRateBelowObjective"
HALF = "ops passed outcome (em-1@1) in 50% of the last hour's runs"
USUAL = {"pass": 28, "fail": 2}


def with_setting(folder, name, value, **labels):
    rule = {"record": f"tracescore:{name}", "expr": f"vector({value})", "labels": labels}
    (folder / "settings.yaml").write_text(yaml.safe_dump({"groups": [{"name": "settings", "rules": [rule]}]}))
    return [folder / "settings.yaml", RULES]


def verdicts(passes, failures, **labels):
    """Each is a counter's values, a minute apart, in promtool's notation."""
    series = scores((1, NONE), **labels)[:2]
    return [each | {"values": values} for each, values in zip(series, (passes, failures), strict=True)]


@pytest.mark.parametrize(
    ("hourly", "hours"),
    [
        pytest.param({"pass": 23, "fail": 7}, 3, id="within six hours"),
        pytest.param({"pass": 25, "fail": 5}, 8, id="within a day"),
        pytest.param({"pass": 1, "fail": 2}, 7, id="a rare agent"),
    ],
)
def test_a_fall_that_no_hour_proves_fires_later_and_clears_within_the_hour(tmp_path, hourly, hours):
    proved, mended = hours * HOUR, (hours + 2) * HOUR
    story = Story(UP_FOR_DAYS, *scores((mended, hourly), (2 * HOUR, {"pass": sum(hourly.values())})))
    story.quiet(proved).only(proved + 5, BELOW, state="pending").only(mended, BELOW).quiet(mended + 65).check(tmp_path)


def test_a_mended_outage_does_not_page_again_at_the_next_unlucky_hour(tmp_path):
    series = scores((HOUR, USUAL), (3 * HOUR, {"fail": 30}), (HOUR, USUAL), (HOUR, {"pass": 26, "fail": 4}))
    Story(UP, *series).only(4 * HOUR, BELOW).quiet(5 * HOUR).quiet(6 * HOUR).check(tmp_path)


def test_a_lucky_hour_does_not_clear_a_lasting_fall(tmp_path):
    series = scores((5 * HOUR, {"pass": 23, "fail": 7}), (HOUR, USUAL))
    Story(UP, *series).only(5 * HOUR, BELOW).only(6 * HOUR, BELOW).check(tmp_path)


def test_a_slow_hour_does_not_clear_an_outage(tmp_path):
    Story(UP, *scores((2 * HOUR, BAD), (2 * HOUR, {"pass": 5, "fail": 5}))).only(4 * HOUR, BELOW).check(tmp_path)


def test_errors_that_no_hour_proves_fire_later(tmp_path):
    story = Story(UP, *scores((6 * HOUR, {"pass": 25, "error": 5}), (HOUR, GOOD)))
    story.quiet(HOUR).only(6 * HOUR, "TracescoreErrorsRising").quiet(7 * HOUR).check(tmp_path)


def test_skips_above_last_weeks_fire(tmp_path):
    series = scores((DAY + 300, {"pass": 60, "skip": 60}), (120, {"pass": 20, "skip": 100}))
    Story(UP_FOR_DAYS, *series).only(DAY + 420, "TracescoreSkipsRising").check(tmp_path, every="1h")


@pytest.mark.parametrize(
    "series",
    [
        pytest.param(verdicts("0+100x200", "0x99 1x100"), id="among thousands"),
        pytest.param(verdicts("0x200", "0x99 1x100"), id="the only run"),
        pytest.param(verdicts("_x100 0x100", "_x100 1x100"), id="a new release's first run"),
    ],
)
def test_an_objective_of_one_fires_on_the_first_failure(tmp_path, series):
    story = Story(UP, *series).quiet(95).only(100, BELOW, state="pending").only(105, BELOW).quiet(165)
    story.check(tmp_path, with_setting(tmp_path, "objective", 1))


def test_failures_from_before_the_first_scrape_are_not_new(tmp_path):
    story = Story(UP, *verdicts("0+1x60", "50x60")).quiet(10).quiet(55)
    story.check(tmp_path, with_setting(tmp_path, "objective", 1))


@pytest.mark.parametrize(
    ("environment", "pages"), [("production", True), ("unknown", True), ("other", True), ("staging", False)]
)
@pytest.mark.parametrize(
    ("wrong", "alert"),
    [(BAD, BELOW), ({"skip": 120}, "TracescoreSkipsRising"), ({"error": 120}, "TracescoreErrorsRising")],
)
def test_only_the_chosen_environments_page(tmp_path, environment, pages, wrong, alert):
    story = Story(UP, *scores((90, wrong), environment=environment)).only(90, *[alert] * pages)
    story.check(tmp_path, with_setting(tmp_path, "paging_environment", 1, environment="production"))


def test_every_environment_pages_until_some_are_chosen_and_its_name_stays_text_in_the_link(tmp_path):
    story = Story(UP, *scores((90, BAD), environment="eu&us #2"))
    story.says(90, BELOW, f"{HALF} in eu&us #2.", **MEASUREMENT, environment="eu&us #2").check(tmp_path)


def test_a_fall_in_staging_does_not_hide_misjudged_anchors(tmp_path):
    story = Story(UP, *scores((90, BAD), environment="staging"), *anchors(false_passes=[(360, 1)]))
    files = with_setting(tmp_path, "paging_environment", 1, environment="production")
    story.only(90, "TracescoreAnchorsMisjudged").check(tmp_path, files)


@pytest.mark.parametrize(
    ("stopped", "running", "pages"),
    [("production", "staging", True), ("staging", "production", False), ("unknown", "production", False)],
)
def test_an_agent_is_quiet_by_environment(tmp_path, stopped, running, pages):
    series = scores((DAY, GOOD), environment=stopped) + scores((DAY + 180, GOOD), environment=running)
    story = Story(UP_FOR_DAYS, *series).only(DAY + 180, *["TracescoreAgentQuiet"] * pages)
    story.check(tmp_path, with_setting(tmp_path, "paging_environment", 1, environment="production"), every="1h")


def test_a_service_of_the_first_release_still_pages(tmp_path):
    story = Story(UP, *scores((90, BAD), metric="tracescore_scores_total")).says(90, BELOW, f"{HALF}.", **MEASUREMENT)
    story.check(tmp_path, with_setting(tmp_path, "paging_environment", 1, environment="production"))


def test_a_score_in_both_counters_is_counted_once(tmp_path):
    series = [
        each
        for metric in ("scores", "release_scores")
        for each in scores((90, {"fail": 15}), metric=f"tracescore_{metric}_total")
    ]
    Story(UP, *series).quiet(90).check(tmp_path)


def test_the_simulation_fires_in_the_same_minutes_as_the_rule(tmp_path):
    spec = importlib.util.spec_from_file_location("simulation", REPOSITORY / "benchmarks" / "alert_simulation.py")
    simulation = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(simulation)
    phases = [(2, 0.93), (2, 0.5), (3, 0.93), (12, 0.8), (3, 0.95)]
    minutes = [(0, 0)] * (HOUR + 1) + list(simulation.traffic(random.Random(1), phases))
    story = Story(
        UP_FOR_DAYS, *verdicts(*(" ".join(map(str, accumulate(each))) for each in zip(*minutes, strict=True)))
    )
    firing = list(simulation.firing(minutes))
    assert simulation.pages(firing) >= 2
    story.fires_in(BELOW, firing).check(tmp_path, every="1m")
