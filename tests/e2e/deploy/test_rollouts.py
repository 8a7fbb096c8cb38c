"""The rollout examples against published schemas and a live service. No controller runs: the tests ask as one does."""

import json
import re

import pytest

from support.deploy_files import read_yaml
from support.processes import http
from support.rollouts import EXAMPLES, TOKEN, guarded_service, rollout_definitions, score_release

TEMPLATE = read_yaml(EXAMPLES / "argo-analysis-template.yaml")["spec"]
ROLLOUT = read_yaml(EXAMPLES / "argo-rollout.yaml")["spec"]
HOOKS = read_yaml(EXAMPLES / "flagger-canary.yaml")["spec"]["analysis"]["webhooks"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with guarded_service(tmp_path_factory.mktemp("rollouts")) as service:
        score_release(service, "stable", passes=300)
        score_release(service, "good", passes=300)
        score_release(service, "bad", passes=30, failures=30)
        score_release(service, "young", passes=3)
        score_release(service, "staged", passes=300, environment="staging")
        yield service


def argo_measurement(service, candidate, token=TOKEN):
    """The phase that Argo's `web` provider gives, for conditions of the form `result == "text"`."""
    given = {arg["name"]: arg.get("value") for arg in ROLLOUT["strategy"]["canary"]["steps"][-1]["analysis"]["args"]}
    args = {arg["name"]: arg.get("value") for arg in TEMPLATE["args"]} | given
    args |= {"address": f"http://{service.admin}", "baseline": "stable", "candidate": candidate, "token": token}
    [metric] = json.loads(re.sub(r"{{args\.(\w+)}}", lambda name: args[name[1]], json.dumps(TEMPLATE["metrics"])))
    web = metric["provider"]["web"]
    reply = http.get(web["url"], headers={each["key"]: each["value"] for each in web["headers"]}, timeout=20)
    if not reply.ok:
        return "Error"
    result = reply.json()[re.fullmatch(r"{\$\.(\w+)}", web["jsonPath"])[1]]
    phases = {metric["successCondition"]: "Successful", metric["failureCondition"]: "Failed"}
    return phases.get(f'result == "{result}"', "Inconclusive")


def flagger_hooks_passed(service, candidate, token=TOKEN):
    passed = []
    for hook in HOOKS:
        metadata = hook["metadata"] | {"baseline": "stable", "candidate": candidate}
        body = {"name": "ops-agent", "namespace": "ops", "phase": "Progressing", "checksum": "5f", "metadata": metadata}
        url = re.sub(r"//[^/]+", f"//flagger:{token}@{service.admin}", hook["url"], count=1)
        if http.post(url, json=body, timeout=20).status_code <= 202:
            passed.append(hook["type"])
    return passed


def test_the_examples_fit_the_published_schemas(cluster):
    cluster.must(f"kubectl create --filename {rollout_definitions()} 2>&1")
    cluster.must("kubectl wait --for condition=Established crd --all --timeout 120s")
    created = cluster.must(f"kubectl create --validate=strict --filename {EXAMPLES} --output name")
    assert re.findall(r"^\w+", created, re.MULTILINE) == ["analysistemplate", "rollout", "canary"]


@pytest.mark.parametrize(
    ("candidate", "phase", "hooks"),
    [
        ("good", "Successful", ["confirm-promotion"]),
        ("bad", "Failed", ["rollback"]),
        ("young", "Inconclusive", []),
        ("staged", "Inconclusive", []),
        ("never-ran", "Inconclusive", []),
    ],
)
def test_a_canary_is_promoted_rolled_back_or_left_waiting(service, candidate, phase, hooks):
    assert (argo_measurement(service, candidate), flagger_hooks_passed(service, candidate)) == (phase, hooks)


def test_a_wrong_token_promotes_nothing(service):
    assert (argo_measurement(service, "good", "wrong"), flagger_hooks_passed(service, "good", "wrong")) == ("Error", [])


def test_the_analysis_ends_well_only_on_a_success():
    """Argo refuses a step with no `count`. Without the success limit, it passes one that reaches its count."""
    [metric] = TEMPLATE["metrics"]
    assert (metric["consecutiveSuccessLimit"], metric["failureLimit"]) == (1, 0)
    assert 0 < metric["inconclusiveLimit"] < metric["count"]
