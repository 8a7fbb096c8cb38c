import html
import re

import pytest

from tracescore.analysis.intervals import wilson
from tracescore.store.ledger import Entry
from tracescore.web.chart import HEIGHT, chart_of
from tracescore.web.queries import WINDOWS

HOUR, DAY = 3600, 86400


def summary(series):
    return [(each["agent"], each["version"], each["pass"], each["fail"]) for each in series]


@pytest.mark.parametrize(
    ("successes", "total", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1)), (0, 0, (0, 1))],
)
def test_wilson_intervals(successes, total, interval):
    assert wilson(successes, total) == pytest.approx(interval, abs=5e-5)


def test_skips_and_errors_are_counted_outside_the_rate(site, record):
    record(["pass", "pass", "fail", "skip"])
    record(["pass", "error", "skip"])
    record(["skip"], name="unjudged")
    rated, unjudged = site().every("trends")
    assert [rated[key] for key in ("pass", "fail", "skip", "error", "pass_rate")] == [3, 1, 2, 1, 0.75]
    assert rated["interval"] == list(wilson(3, 4))
    assert (unjudged["pass_rate"], unjudged["interval"]) == (None, None)
    assert "none judged" in site().get("/").text


def test_versions_stay_apart_and_spellings_of_an_agent_do_not(site, record):
    record(["pass"], agent="Ops")
    record(["fail"], agent="ops")
    record(["fail"], agent="Ops", version="em-1@2")
    record(["pass"], agent="")
    client = site()
    assert summary(client.every("trends", agent="OPS")) == [("Ops", "em-1@1", 1, 1), ("Ops", "em-1@2", 0, 1)]
    assert summary(client.every("trends", agent="unknown")) == [("unknown", "em-1@1", 1, 0)]
    assert client.every("trends", name="other") == []


def test_a_repeated_score_counts_once(site, record, ledger):
    ledger.commit(Entry(record(["fail"])), [])
    assert summary(site().every("trends")) == [("ops", "em-1@1", 0, 1)]


def test_a_window_holds_its_own_steps(site, record, clock):
    for label, wait in (("fail", HOUR), ("pass", 23 * HOUR), ("pass", 0)):
        record([label])
        clock.sleep(wait)
    client = site()

    def points(window):
        [series] = client.every("trends", window=window)
        return [(point["start"], point["pass_rate"]) for point in series["points"]]

    assert points("24h") == [("2027-01-15T09:00:00Z", 1), ("2027-01-16T08:00:00Z", 1)]
    assert points("30d") == [("2027-01-15T00:00:00Z", 0.5), ("2027-01-16T00:00:00Z", 1)]
    assert client.every("failures", window="24h") == []


def test_pages_give_each_series_once(site, record):
    agents = [f"agent-{number}" for number in range(7)]
    for agent in agents:
        record(["pass"], agent=agent)
    assert [series["agent"] for series in site().every("trends", limit=3)] == agents


def test_retention_takes_the_counts_once_their_hour_is_past(site, record, ledger, clock):
    record(["fail"])
    clock.sleep(DAY)
    record(["pass"])
    ledger.scores.prune(clock.time() - 1)
    assert summary(site().every("trends", window="30d")) == [("ops", "em-1@1", 1, 0)]


def test_the_line_breaks_at_a_gap_and_the_axis_holds_every_interval(site, record, clock):
    for wait in (HOUR, 2 * HOUR, 0):
        record(["pass"] * 19 + ["fail"])
        clock.sleep(wait)
    report = site().api("trends")
    chart = chart_of(report["items"][0]["points"], report["since"], WINDOWS["24h"])
    assert [[mark.slot for mark in line] for line in chart.lines] == [[20, 21], [23]]
    assert chart.floor == 0.75
    assert all(0 < mark.top < mark.y < mark.bottom < HEIGHT for mark in chart.marks)


@pytest.mark.parametrize(
    ("window", "labels"),
    [
        ("24h", ["12:00", "16:00", "20:00", "Jan 15", "04:00", "08:00"]),
        ("7d", [f"Jan {day}" for day in range(9, 16)]),
    ],
)
def test_the_time_axis_has_round_times(site, ledger, window, labels):
    chart = chart_of([], site().api("trends", window=window)["since"], WINDOWS[window])
    assert [tick.text for tick in chart.ticks] == labels


def test_a_point_links_to_the_failures_of_its_step(site, record, clock):
    for count in (1, 2, 3):
        record(["fail"] * count)
        clock.sleep(HOUR)
    client = site()
    links = re.findall(r'href="\.(/failures[^"]*until=[^"]*)"', client.get("/").text)
    assert [client.get("/api" + html.unescape(link)).json()["total"] for link in links] == [1, 2, 3]


def test_the_page_starts_with_what_needs_attention(site, record):
    for agent, labels in {"a": "pass pass", "b": "pass error", "c": "pass pass pass fail", "d": "fail fail"}.items():
        record(labels.split(), agent=agent)
    client = site()
    assert [series["agent"] for series in client.every("trends", order="attention", limit=1)] == list("dbca")
    assert re.findall(r"<bdi>(.)</bdi>", client.get("/").text)[:4] == list("dbca")
