"""The rollout examples, their controllers' published definitions, and a service with releases to compare."""

import json
import time
from pathlib import Path

from support.cache import cached, run
from support.deploy_files import COMPOSE
from support.processes import eventually
from support.service import Tracescore
from support.systems import GO, REPOSITORY
from support.telemetry import genai_trace

EXAMPLES = REPOSITORY / "examples" / "rollouts"
TOKEN = "open-sesame"
_DEFINITIONS = {
    "github.com/argoproj/argo-rollouts@v1.10.2": [
        "manifests/crds/analysis-template-crd.yaml",
        "manifests/crds/rollout-crd.yaml",
    ],
    "github.com/fluxcd/flagger@v1.41.0": ["artifacts/flagger/crd.yaml"],
}


def rollout_definitions():
    def build(folder):
        for module, paths in _DEFINITIONS.items():
            source = Path(json.loads(run("go", "mod", "download", "-json", module, cwd=folder, **GO))["Dir"])
            for path in paths:
                (folder / Path(path).name).write_bytes((source / path).read_bytes())

    return cached("rollout-definitions", repr(_DEFINITIONS), build)


def guarded_service(folder):
    manifest = (COMPOSE / "manifests" / "ops-agent.yaml").read_text()
    return Tracescore(folder, manifest=manifest, config="admin_token: {env: TOKEN}", env={"TOKEN": TOKEN})


def score_release(service, release, *, passes=0, failures=0, environment="production"):
    """Sends runs that end now and pass or fail `approval_first`, and waits for their scores."""
    attributes = {"gen_ai.agent.version": release, "deployment.environment.name": environment}
    tools = [("request_approval", "restart_service")] * passes + [("restart_service",)] * failures
    traces = [genai_trace(tools=each, attributes=attributes) for each in tools]
    shift = time.time_ns() - max(span.end_time_unix_nano for span in traces[0].spans)
    for span in (span for trace in traces for span in trace.spans):
        span.start_time_unix_nano += shift
        span.end_time_unix_nano += shift
    request = traces[0].request()
    for trace in traces[1:]:
        request.MergeFrom(trace.request())
    before = service.metric("tracescore_scores_total", name="approval_first")
    service.send(request)
    eventually(lambda: service.metric("tracescore_scores_total", name="approval_first") == before + len(traces), 60)
