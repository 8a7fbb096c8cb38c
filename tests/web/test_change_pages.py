import re

import pytest

from support.sliced_scores import commit, sliced

HOUR = 3600


def words(page):
    return " ".join(re.sub(r"<[^>]*>", "", page.partition("<main>")[2]).split())


@pytest.fixture
def client(site, ledger, clock):
    now = clock.time()
    commit(
        ledger,
        sliced(now - 5 * HOUR, 388, 12, release="v1", environment="prod"),
        sliced(now - 2 * HOUR, 97, 3, release="v1", environment="prod"),
        sliced(now - 2 * HOUR, 13, 87, release="<v2>", environment="prod"),
    )
    return site()


@pytest.mark.parametrize("path", ["/", "/changes"])
def test_a_fall_comes_first_in_one_sentence_with_examples(client, path):
    page = client.get(path, agent="ops", environment="prod").text
    assert words(page).startswith(
        "outcome fell from 97% to 55% at 06:00; nearly all of it is release &lt;v2&gt;; the main reason is odd."
    )
    assert len(re.findall(r"\./run\?", page.partition('class="examples"')[2].partition("</li>")[0])) == 3
    assert "No pass rate that matches fell" in client.get(path, release="v1").text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "choose a baseline and a candidate"),
        ({"baseline": "v1", "candidate": "<v2>"}, "&lt;v2&gt; against v1: worse"),
        ({"baseline": "v1", "candidate": "v3"}, "undecided Note: no run has the release v3 among those of ops."),
        ({"by": "name", "baseline": "unknown", "candidate": "x"}, "no run has the name x"),
        ({"baseline": "v1", "candidate": "v1"}, "the baseline and the candidate are the same"),
    ],
)
def test_compare_keeps_its_form_whatever_it_is_asked(client, query, expected):
    page = client.get("/compare", agent="ops", **query).text
    assert expected in words(page)
    assert 'name="baseline"' in page
