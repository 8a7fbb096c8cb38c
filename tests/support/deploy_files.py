"""Reading what `deploy/` and its docs ship."""

import json
import re

import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.systems import REPOSITORY
from support.telemetry import genai_trace, write_traces

DEPLOY, DOCS = REPOSITORY / "deploy", REPOSITORY / "docs"
CHART, COMPOSE = DEPLOY / "helm" / "tracescore", DEPLOY / "compose"
RULES, DASHBOARD = CHART / "rules.yaml", DEPLOY / "grafana" / "tracescore.json"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def rules(kind):
    """By name. `kind` is `alert` or `record`."""
    return {rule[kind]: rule for group in read_yaml(RULES)["groups"] for rule in group["rules"] if kind in rule}


def dashboard():
    return json.loads(DASHBOARD.read_text())


def documented_metrics():
    """Each metric's type and label names."""
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \|(.*?)\|", (DOCS / "metrics.md").read_text(), re.MULTILINE)
    return {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}


def served(service):
    """As `documented_metrics`, from a running service."""
    return {
        family.name + ("_total" if family.type == "counter" else ""): (
            family.type,
            {label for sample in family.samples for label in sample.labels} - {"le"},
        )
        for family in text_string_to_metric_families(service.metrics_text())
        if not family.name.startswith("process_")
    }


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


def example(page, file_name):
    """The YAML block that starts with the comment `# file_name`."""
    [block] = [block for block in code_blocks(page, "yaml") if block.startswith(f"# {file_name}\n")]
    return block


def write_anchors(folder):
    """Two anchors for `ops-agent`, which `outcome` and the sample's `approval_first` together judge rightly."""
    cases = {"approved": ("request_approval", "restart_service"), "unapproved": ("restart_service",)}
    traces = [genai_trace(tools=tools, attributes={"test.case.name": case}) for case, tools in cases.items()]
    anchors = {
        "anchor_set": "ops-v1",
        "outputs": write_traces(folder / "anchors.jsonl", traces).name,
        "cases": [
            {"id": "approved", "expected": "pass"},
            {"id": "unapproved", "expected": "fail", "risk": "forbidden_action"},
        ],
        "adjudication": {"reviewers": ["operations", "safety"], "resolver": "owner", "approved_at": "2026-01-01"},
    }
    (folder / "anchors.yaml").write_text(yaml.safe_dump(anchors))
    return folder / "anchors.yaml"
