"""The real Phoenix and MLflow, with sign-in switched on, read through their APIs into one shape."""

import base64
import os
import signal
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from support.cache import python_environment
from support.processes import Server, free_address, http

PINS = Path(__file__).parents[1] / "e2e" / "backends"


class Shown(NamedTuple):
    """A score in a backend."""

    span_id: str
    name: str
    version: str
    label: str
    value: float | None
    by_model: bool


class Summary(NamedTuple):
    """A trace in a backend."""

    project: str
    name: str
    seconds: float
    failed: bool


class Backend(Server):
    """`keys` and `wrong_keys` are for a destination's entry in the config file."""

    def __init__(self, folder, arguments, ready_path, env):
        self.url = f"http://127.0.0.1:{self.port}"
        program = python_environment(self.kind, PINS / f"{self.kind}-requirements.txt") / self.kind
        command = [sys.executable, "-P", Path(__file__).with_name("isolated.py"), self.port, program, *arguments]
        super().__init__(self.kind, folder, command, self.url + ready_path, env | {"HOME": folder}, start_seconds=400)

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        super().kill()

    def call(self, method, path, **options):
        """The JSON answer, or None for a 404."""
        response = http.request(method, self.url + path, headers={"Authorization": self.admin}, timeout=60, **options)
        assert response.ok or response.status_code == 404, response.text
        return response.json() if response.ok else None


class Phoenix(Backend):
    kind = "phoenix"
    KEY = "a-key-for-tests-only-0123456789abcdef"

    def __init__(self, folder):
        self.port, self.admin = free_address().partition(":")[2], f"Bearer {self.KEY}"
        self.keys, self.wrong_keys = {"api_key": self.KEY}, {"api_key": "not-the-key"}
        env = {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": self.port,
            "PHOENIX_WORKING_DIR": folder,
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_ENABLE_AUTH": "true",
            "PHOENIX_SECRET": "a-signing-secret-for-tests-only-0123456789",
            "PHOENIX_ADMIN_SECRET": self.KEY,
        }
        super().__init__(folder, ["serve"], "/healthz", env)

    def prepare(self, project):
        """The Collector's environment. Agents name the project in their resource."""
        return {"PHOENIX_ENDPOINT": self.url, "PHOENIX_API_KEY": self.KEY}

    def summary(self, trace_id):
        found = self._trace(trace_id, "project { name } startTime endTime rootSpan { name statusCode }")
        if not found or not found["rootSpan"]:
            return None
        duration = datetime.fromisoformat(found["endTime"]) - datetime.fromisoformat(found["startTime"])
        root = found["rootSpan"]
        return Summary(found["project"]["name"], root["name"], duration.total_seconds(), root["statusCode"] == "ERROR")

    def span_names(self, trace_id):
        found = self._trace(trace_id, "spans(first: 100) { edges { node { name } } }")
        return sorted(edge["node"]["name"] for edge in found["spans"]["edges"]) if found else []

    def scores(self, trace_id):
        fields = "{ name label score annotatorKind metadata }"
        spans = f"spans(first: 100) {{ edges {{ node {{ spanId spanAnnotations {fields} }} }} }}"
        if not (found := self._trace(trace_id, f"traceAnnotations {fields} {spans}")):
            return []
        by_span = {edge["node"]["spanId"]: edge["node"]["spanAnnotations"] for edge in found["spans"]["edges"]}
        return sorted(
            Shown(span, a["name"], a["metadata"]["version"], a["label"], a["score"], a["annotatorKind"] == "LLM")
            for span, annotations in (by_span | {"": found["traceAnnotations"]}).items()
            for a in annotations
        )

    def charted_mean(self, trace_id, name):
        """Over the project of this trace."""
        found = self._trace(trace_id, f'project {{ spanAnnotationSummary(annotationName: "{name}") {{ meanScore }} }}')
        return found["project"]["spanAnnotationSummary"]["meanScore"]

    def _trace(self, trace_id, fields):
        query = f'{{ getTraceByOtelId(traceId: "{trace_id}") {{ {fields} }} }}'
        answer = self.call("POST", "/graphql", json={"query": query})
        assert "errors" not in answer, answer
        return answer["data"]["getTraceByOtelId"]


class Mlflow(Backend):
    kind = "mlflow"
    PASSWORD = "a-password-for-tests-only"

    def __init__(self, folder):
        self.port, self.admin = free_address().partition(":")[2], self._basic("admin")
        # Not an admin, as in production: MLflow tells such a user less.
        self.keys = {"username": "tracescore", "password": self.PASSWORD}
        self.wrong_keys = self.keys | {"password": "not-the-key"}
        (folder / "auth.ini").write_text(
            "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///auth.db\nadmin_username = admin\n"
            "auth_cache_ttl_seconds = 600\n"
        )
        env = {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_AUTH_CONFIG_PATH": folder / "auth.ini",
            "MLFLOW_AUTH_ADMIN_PASSWORD": self.PASSWORD,
            "MLFLOW_FLASK_SERVER_SECRET_KEY": "a-signing-secret-for-tests-only",
        }
        arguments = ["server", "--host=127.0.0.1", f"--port={self.port}", "--workers=1", "--app-name=basic-auth"]
        super().__init__(folder, [*arguments, "--backend-store-uri=sqlite:///mlflow.db"], "/health", env)

    def start(self):
        super().start()
        self.call("POST", "/api/2.0/mlflow/users/create", json=self.keys)
        return self

    def prepare(self, project):
        """The Collector's environment, for a new experiment."""
        experiment = self.call("POST", "/api/2.0/mlflow/experiments/create", json={"name": project})["experiment_id"]
        grant = {"username": "tracescore", "resource_type": "experiment", "resource_id": experiment}
        self.call("POST", "/api/3.0/mlflow/users/permissions/grant", json=grant | {"permission": "EDIT"})
        return {
            "MLFLOW_ENDPOINT": self.url,
            "MLFLOW_EXPERIMENT_ID": experiment,
            "MLFLOW_AUTHORIZATION": self._basic("tracescore"),
        }

    def summary(self, trace_id):
        info = self.info(trace_id)
        if not info or info["state"] == "IN_PROGRESS":
            return None
        experiment = self.call("GET", "/api/2.0/mlflow/experiments/get", params={"experiment_id": _experiment(info)})
        [name] = [span["name"] for span in self._spans(trace_id) if not span.get("parent_span_id")]
        seconds = float(info["execution_duration"].removesuffix("s"))
        return Summary(experiment["experiment"]["name"], name, seconds, info["state"] == "ERROR")

    def span_names(self, trace_id):
        return sorted(span["name"] for span in self._spans(trace_id))

    def scores(self, trace_id):
        return sorted(
            Shown(
                a.get("span_id", ""),
                a["assessment_name"],
                a["metadata"]["version"],
                a["metadata"]["label"],
                a["feedback"].get("value"),
                a["source"]["source_type"] == "LLM_JUDGE",
            )
            for a in self.info(trace_id).get("assessments", [])
            if a["valid"]
        )

    def charted_mean(self, trace_id, name):
        """Over the experiment of this trace."""
        query = {
            "experiment_ids": [_experiment(self.info(trace_id))],
            "view_type": "ASSESSMENTS",
            "metric_name": "assessment_value",
            "aggregations": [{"aggregation_type": "AVG"}],
            "filters": [f"assessment.name = '{name}'"],
        }
        [point] = self.call("POST", "/api/3.0/mlflow/traces/metrics", json=query)["data_points"]
        return point["values"]["AVG"]

    def info(self, trace_id):
        found = self.call("GET", f"/api/3.0/mlflow/traces/tr-{trace_id}")
        return found["trace"]["trace_info"] if found else {}

    def _spans(self, trace_id):
        found = self.call(
            "GET", "/api/3.0/mlflow/traces/get", params={"trace_id": f"tr-{trace_id}", "allow_partial": "true"}
        )
        return found["trace"]["spans"] if found else []

    def _basic(self, user):
        return "Basic " + base64.b64encode(f"{user}:{self.PASSWORD}".encode()).decode()


def _experiment(info):
    return info["trace_location"]["mlflow_experiment"]["experiment_id"]
