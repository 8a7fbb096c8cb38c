"""The files in `deploy/` agree with each other, with their docs and with the release."""

import re

import pytest

from support.commands import tracescore
from support.deploy_files import CHART, COMPOSE, DASHBOARD, DEPLOY, DOCS, RULES, read_yaml, rules
from tracescore import __version__

ALERTS = rules("alert")
RUNBOOK = (DOCS / "alerts.md").read_text()


def test_the_runbook_has_an_entry_for_each_alert_and_no_other():
    assert re.findall(r"^### (.*)", RUNBOOK, re.MULTILINE) == list(ALERTS)


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_links_to_its_entry_and_is_listed_as_it_is(name):
    alert = ALERTS[name]
    assert alert["annotations"]["runbook_url"] == f"docs/alerts.md#{name.lower()}"
    [row] = re.findall(rf"^\| \[{name}\]\(#{name.lower()}\) \| (\w+) \|.*\| (\w+) \|$", RUNBOOK, re.MULTILINE)
    assert row == (alert["labels"]["severity"], alert["for"])


def test_every_recorded_series_that_is_named_is_recorded_or_a_threshold():
    files = [RULES, DASHBOARD, COMPOSE / "objectives.yaml", CHART / "templates" / "prometheusrule.yaml"]
    text = "".join(path.read_text() for path in [*files, DOCS / "alerts.md"])
    settings = ("objective", "minimum_scores", "minimum_agreement", "paging_environment")
    thresholds = {f"tracescore:{name}" for name in settings}
    assert set(re.findall(r"\b(?:\w+:tracescore_\w+:\w+|tracescore:[a-z][\w:]+)", text)) == {
        *rules("record"),
        *thresholds,
    }


def test_the_chart_the_sidecar_and_the_docs_name_this_release():
    text = (DEPLOY / "sidecar" / "pod.yaml").read_text() + (DOCS / "deploy.md").read_text()
    assert {read_yaml(CHART / "Chart.yaml")["appVersion"], *re.findall(r"com/tracescore:(\S+)", text)} == {__version__}


def test_the_manifests_for_compose_are_valid():
    assert tracescore("check", "--manifests", COMPOSE / "manifests").exit_code == 0
