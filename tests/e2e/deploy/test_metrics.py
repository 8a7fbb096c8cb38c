"""The docs, the rules and the dashboard against a service that has used every feature, and its Prometheus."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from support.deploy_files import (
    COMPOSE,
    DASHBOARD,
    DOCS,
    RULES,
    code_blocks,
    dashboard,
    documented_metrics,
    read_yaml,
    served,
    write_anchors,
)
from support.processes import eventually, http
from support.service import Tracescore
from support.stand_in import Answer, StandIn
from support.systems import REPOSITORY, Prometheus
from support.telemetry import Trace

VARIABLES = {
    "$namespace": ".*",
    "$agent": "ops-agent",
    "$environment": "production",
    "$release": "v1",
    "$__rate_interval": "1m",
}
PANELS = [panel for panel in dashboard()["panels"] if panel["type"] != "row"]


def judge_answer(request):
    verdict = "no verdict" if b"garble" in request.body else json.dumps({"reasoning": "Sound.", "score": 5})
    choice = {"index": 0, "message": {"role": "assistant", "content": verdict}, "finish_reason": "stop"}
    return Answer(200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})


def priced_run(answer):
    attributes = {"deployment.environment.name": "production", "gen_ai.agent.version": "v1"}
    trace = Trace()
    root = trace.agent(attributes=attributes)
    trace.chat(root, {"gen_ai.usage.cost": 0.02}, asked="Is checkout healthy?", answer=answer)
    return trace.request()


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics")
    with ExitStack() as stack:
        judge = stack.enter_context(StandIn(judge_answer))
        manifest = read_yaml(COMPOSE / "manifests" / "ops-agent.yaml")
        manifest["judge"] = {"base_url": f"{judge.url}/v1", "model": "judge"}
        manifest["measurements"].append({"id": "em-9", "scorer": "task_adherence", "version": 1})
        config = yaml.safe_dump({"anchor_checks": [{"anchors": str(write_anchors(folder)), "every": "1h"}]})
        service = stack.enter_context(Tracescore(folder, manifest=yaml.safe_dump(manifest), config=config))
        prometheus = stack.enter_context(Prometheus(folder, service.admin))
        eventually(lambda: prometheus.query("tracescore_scores_total"), 60, "the first scrape")
        # The first run makes its release's series, and the others raise them.
        service.send(priced_run("Checkout is healthy."))
        eventually(lambda: prometheus.query("tracescore_run_cost_usd_count > 0"), 60, "the first run")
        for answer in ("Checkout is healthy.", "garble"):
            service.send(priced_run(answer))
        eventually(lambda: prometheus.query("tracescore_run_cost_usd_count == 3"), 60, "the other runs")
        for query in ("rate(tracescore_judge_errors_total[1m])", "rate(tracescore_judge_tokens_total[1m])"):
            eventually(lambda query=query: prometheus.query(query), 60, query)
        eventually(lambda: prometheus.query("tracescore_anchor_agreement_ratio"), 60, "the anchor check")
        yield SimpleNamespace(service=service, prometheus=prometheus)


def filled(query):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query)


def test_the_reference_lists_exactly_the_metrics_that_are_served(busy):
    listed = {name: shape for name, shape in documented_metrics().items() if not name.startswith("tracescore_kafka_")}
    assert listed == served(busy.service)


def test_every_metric_named_in_the_rules_the_dashboard_and_the_docs_exists(busy):
    stored = {series["metric"]["__name__"] for series in busy.prometheus.query('{job="tracescore"}')}
    for path in [RULES, DASHBOARD, REPOSITORY / "README.md", *DOCS.rglob("*.md")]:
        # A name with a colon is recorded by a rule, and one with a star stands for several.
        named = set(re.findall(r"(?<![\w:/.-])tracescore_\w+(?![\w:*])", path.read_text()))
        assert named - stored - set(documented_metrics()) == set(), path


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_a_panels_queries_give_series_with_the_labels_of_their_legends(busy, panel):
    for target in panel["targets"]:
        found = busy.prometheus.query(filled(target["expr"]))
        assert found, target["expr"]
        assert all(set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(each["metric"]) for each in found)


def test_the_dashboards_variables_find_their_values(busy):
    found = {}
    for variable in dashboard()["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        url = f"http://{busy.prometheus.address}/api/v1/label/{label}/values"
        found[variable["name"]] = http.get(url, params={"match[]": filled(selector)}, timeout=10).json()["data"]
    assert found == {"namespace": [], "agent": ["ops-agent"], "environment": ["production"], "release": ["v1"]}


def test_the_query_in_the_reference_gives_pass_rates(busy):
    [query] = code_blocks("metrics.md", "promql")
    assert {each["metric"]["name"]: each["value"][1] for each in busy.prometheus.query(query)}["outcome"] == "1"
