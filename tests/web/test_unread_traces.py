import json

import pytest

from tracescore.store.ledger.fleet import Replica, ReplicaStatus, SingleProcess

UNREAD = ReplicaStatus("here", traces_without_dialect=[("<b>acme</b>", 3)])


@pytest.mark.parametrize("path", ["/", "/failures", "/status"])
def test_an_empty_page_names_the_scope_as_text(site, path):
    assert "<code>&lt;b&gt;acme&lt;/b&gt;</code> (3)" in site(lambda: UNREAD).get(path).text
    assert "no dialect" not in site().get(path).text


def test_so_does_the_overview_of_other_agents(site, record):
    record(["pass"])

    assert site(lambda: UNREAD).get("/").text.count("no dialect reads them") == 1


def test_the_counts_of_replicas_are_added(site, monkeypatch):
    stored = ReplicaStatus(*json.loads(json.dumps(UNREAD)))
    for fleet in (Replica, SingleProcess):
        monkeypatch.setattr(fleet, "reports", lambda _: {"another": stored})

    assert site(lambda: UNREAD).api("status")["traces_without_dialect"] == [{"scope": "<b>acme</b>", "traces": 6}]
