"""`tracescore serve` as a user runs it."""

import json
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from support.processes import Server, eventually, free_address, http

TRACESCORE = Path(sys.executable).with_name("tracescore")
FULLSEND_MANIFEST = """\
agent: "*"
measurements:
  - {id: em-001, scorer: trace_fitness, version: 1}
  - {id: em-002, scorer: run_health, version: 1}
"""


class Tracescore(Server):
    """`manifest` and `config` are YAML text. With `manifest=None` the built-in one is used."""

    def __init__(self, folder, *flags, manifest=FULLSEND_MANIFEST, config=None, env=None, settle="200ms"):
        self.grpc, self.http, self.admin = free_address(), free_address(), free_address()
        self.data_dir, self.manifest_path = folder / "data", folder / "manifest.yaml"
        command = [TRACESCORE, "serve", "--data-dir", self.data_dir, "--settle", settle, *flags]
        command += ["--grpc", self.grpc, "--http", self.http, "--admin", self.admin]
        for flag, path, text in (
            ("--manifests", self.manifest_path, manifest),
            ("--config", folder / "config.yaml", config),
        ):
            if text is not None:
                path.write_text(text)
                command += [flag, path]
        super().__init__("tracescore", folder, command, f"http://{self.admin}/readyz", env)

    def send(self, request, signal="traces"):
        headers = {"Content-Type": "application/x-protobuf"}
        response = http.post(
            f"http://{self.http}/v1/{signal}", request.SerializeToString(), headers=headers, timeout=30
        )
        response.raise_for_status()

    def rows(self):
        path = self.data_dir / "eval-measurements.jsonl"
        whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in whole_lines]

    def wait_for_rows(self, count, seconds=30):
        eventually(lambda: len(self.rows()) >= count, seconds, f"{count} rows")
        return self.rows()

    def metrics_text(self):
        return http.get(f"http://{self.admin}/metrics", timeout=10).text

    def metric(self, name, /, **labels):
        """The sum of the series with these labels, or None if there is none."""
        samples = [
            sample for family in text_string_to_metric_families(self.metrics_text()) for sample in family.samples
        ]
        values = [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]
        return sum(values) if values else None
