"""The same spans through tracescore, the Collector's `tail_sampling` processor, and MLflow.

They do different work. tail_sampling holds traces in memory and sends every span on, and MLflow stores spans in SQLite.
Neither scores them. Starting up is left out of the CPU time.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import yaml
from cost import TOOLS
from figures import Figure
from rig import PATIENCE, Destination, scratch_folder, serving
from senders import over_grpc, over_http, send_all
from usage import Usage
from workloads import Run, copies, interleaved, requests_of

from support.backends import Mlflow
from support.cache import cached
from support.cache import run as run_command
from support.processes import Server, eventually, free_address
from support.systems import COLLECTOR_BUILDER, GO

RUNS, MLFLOW_RUNS = 6000, 200
COMPONENTS = Path(__file__).with_name("tail-sampling-builder.yaml")


class TailSampler(Server):
    def __init__(self, folder: Path, destination: str) -> None:
        self.grpc, ready = free_address(), free_address()
        sampling = {"decision_wait": "2s", "policies": [{"name": "all", "type": "always_sample"}]}
        pipeline = {"receivers": ["otlp"], "processors": ["tail_sampling", "batch"], "exporters": ["otlp_http"]}
        config = {
            "receivers": {"otlp": {"protocols": {"grpc": {"endpoint": self.grpc}, "http": {"endpoint": ready}}}},
            "processors": {"tail_sampling": sampling, "batch": {}},
            "exporters": {"otlp_http": {"endpoint": destination, "compression": "none"}},
            "service": {"pipelines": {"traces": pipeline}, "telemetry": {"metrics": {"level": "none"}}},
        }
        (folder / "collector.yaml").write_text(yaml.safe_dump(config))
        command = [_collector_binary(), "--config=collector.yaml"]
        super().__init__("collector", folder, command, f"http://{ready}/")


def compare() -> Iterator[Figure]:
    runs = list(islice(copies(tools=TOOLS), RUNS))
    for name, measure, share in (
        ("tracescore", _tracescore, runs),
        ("The Collector's tail_sampling", _tail_sampling, runs),
        ("MLflow", _mlflow, runs[:MLFLOW_RUNS]),
    ):
        (cpu, peak), spans = measure(share), sum(len(run.spans) for run in share)
        yield Figure(f"{name}, CPU for 1,000 spans", cpu / spans * 1000, "s", detail=f"over {spans:,} spans")
        yield Figure(f"{name}, peak memory", peak, "MiB")


def _tracescore(runs: Sequence[Run]) -> tuple[float, float]:
    with serving() as rig:
        return rig.cpu_to_score(requests_of(interleaved(rig.scorecard.expecting(runs)))), rig.usage.peak_mib()


def _tail_sampling(runs: Sequence[Run]) -> tuple[float, float]:
    sent, arrived = {span.span_id for span in interleaved(runs)}, set[bytes]()
    with (
        scratch_folder() as folder,
        Destination(lambda request: arrived.update([span.span_id for span in request.spans()])) as destination,
        TailSampler(folder, destination.url) as collector,
    ):
        usage, bodies = Usage(collector.process.pid), requests_of(interleaved(runs))
        before = usage.cpu_seconds()
        send_all(over_grpc(collector.grpc), bodies)
        eventually(lambda: arrived == sent, PATIENCE, "the Collector to send on every span")
        return usage.cpu_seconds() - before, usage.peak_mib()


def _collector_binary() -> Path:
    def build(folder: Path) -> None:
        run_command("go", "run", COLLECTOR_BUILDER, "--config", COMPONENTS, cwd=folder, **GO)

    return cached("tail-sampling", COLLECTOR_BUILDER + COMPONENTS.read_text(), build) / "dist" / "otelcol"


def _mlflow(runs: Sequence[Run]) -> tuple[float, float]:
    with scratch_folder() as folder, Mlflow(folder) as mlflow:
        access = mlflow.prepare("benchmark")
        headers = {
            "Authorization": access["MLFLOW_AUTHORIZATION"],
            "x-mlflow-experiment-id": access["MLFLOW_EXPERIMENT_ID"],
        }
        send, usage = over_http(f"127.0.0.1:{mlflow.port}", headers=headers), Usage(mlflow.process.pid, launcher=True)
        # The first request pays for checking the password, which is then cached.
        send_all(send, requests_of(next(copies(tools=TOOLS)).spans))
        before = usage.cpu_seconds()
        # One at a time: MLflow answers once it has stored a request, and its writers would contend for SQLite.
        for body in requests_of(interleaved(runs)):
            send(body)
        used = usage.cpu_seconds() - before, usage.peak_mib()
        for run in runs:
            stored = mlflow.span_names(run.spans[0].trace_id.hex())
            assert len(stored) == len(run.spans), f"MLflow holds {len(stored)} of a run's {len(run.spans)} spans"
        return used
