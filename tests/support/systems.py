"""The real Collector, Jaeger and Prometheus, on loopback."""

from pathlib import Path

import yaml

from support.cache import cached, debian_program, run
from support.processes import Server, free_address, http

REPOSITORY = Path(__file__).parents[2]
COLLECTOR_BUILDER = "go.opentelemetry.io/collector/cmd/builder@v0.165.0"
JAEGER = "github.com/jaegertracing/jaeger/cmd/jaeger@v1.75.0"
GO = {"GOTOOLCHAIN": "go1.27.3", "CGO_ENABLED": "0"}


def collector_binary():
    components = Path(__file__).with_name("collector-builder.yaml")

    def build(folder):
        run("go", "run", COLLECTOR_BUILDER, "--config", components, cwd=folder, **GO)

    return cached("collector", COLLECTOR_BUILDER + components.read_text(), build) / "dist" / "otelcol"


def jaeger_binary():
    def build(folder):
        run("go", "mod", "init", "jaegerbuild", cwd=folder, **GO)
        run("go", "get", "-tool", JAEGER, cwd=folder, **GO)
        run("go", "build", "-o", "jaeger", JAEGER.partition("@")[0], cwd=folder, **GO)

    return cached("jaeger", JAEGER, build) / "jaeger"


class Collector(Server):
    """Runs the shipped config, with any `overlays` merged over it. Agents send to `http` or `grpc`."""

    def __init__(self, folder, *, tracescore, backend=None, overlays=(), env=None):
        self.grpc, self.http, self.scores_grpc, self.scores_http = (free_address() for _ in range(4))
        addresses = {
            "AGENTS_GRPC": self.grpc,
            "AGENTS_HTTP": self.http,
            "SCORES_GRPC": self.scores_grpc,
            "SCORES_HTTP": self.scores_http,
            "TRACESCORE_ENDPOINT": tracescore,
            "BACKEND_ENDPOINT": backend or free_address(),
        }
        configs = [REPOSITORY / "collector-config.yaml", *overlays, "yaml:service::telemetry::metrics::level: none"]
        command = [collector_binary(), *(f"--config={config}" for config in configs)]
        super().__init__("collector", folder, command, f"http://{self.http}/", addresses | (env or {}))


class Jaeger(Server):
    def __init__(self, folder):
        self.otlp, self.query = free_address(), free_address()
        config = {
            "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": self.otlp}}}},
            "exporters": {"jaeger_storage_exporter": {"trace_storage": "memory"}},
            "extensions": {
                "jaeger_storage": {"backends": {"memory": {"memory": {"max_traces": 10_000}}}},
                "jaeger_query": {
                    "storage": {"traces": "memory"},
                    "http": {"endpoint": self.query},
                    "grpc": {"endpoint": free_address()},
                },
            },
            "service": {
                "extensions": ["jaeger_storage", "jaeger_query"],
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}},
                "telemetry": {"metrics": {"level": "none"}},
            },
        }
        (folder / "jaeger.yaml").write_text(yaml.safe_dump(config))
        command = [jaeger_binary(), "--config", folder / "jaeger.yaml"]
        super().__init__(
            "jaeger", folder, command, f"http://{self.query}/api/services", {"OTEL_TRACES_SAMPLER": "always_off"}
        )

    def spans(self, trace_id):
        """As stored: `raw` switches off the merging of repeated spans."""
        found = http.get(f"http://{self.query}/api/traces/{trace_id}?raw=true", timeout=10).json()["data"]
        return found[0]["spans"] if found else []


class Prometheus(Server):
    """Scrapes `target` every second as the job `tracescore`. `extra` adds top-level keys to its config."""

    def __init__(self, folder, target, extra=None):
        self.address = free_address()
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "tracescore", "static_configs": [{"targets": [target]}]}],
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config | (extra or {})))
        command = [
            debian_program("prometheus", "prometheus"),
            f"--config.file={folder / 'prometheus.yaml'}",
            f"--storage.tsdb.path={folder / 'prometheus-data'}",
            f"--web.listen-address={self.address}",
        ]
        super().__init__("prometheus", folder, command, f"http://{self.address}/-/ready")

    def query(self, expression):
        answer = http.get(f"http://{self.address}/api/v1/query", params={"query": expression}, timeout=10).json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]
