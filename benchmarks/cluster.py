"""The CPU that one replica and its PostgreSQL ledger need, and from that a fleet's size.

Run it with the virtual environment's Python. It starts Kafka and PostgreSQL as the cluster suite does.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fleet import Fleet
from support.kafka import Kafka
from support.postgres import Postgres, query
from support.processes import eventually
from support.stand_in import StandIn
from support.telemetry import fullsend_trace

SPANS_A_RUN, SCORES_A_RUN, IN_FLIGHT = 23, 2, 500
TARGET = 1_000_000


def cpu_seconds(pid: int) -> float:
    """With its children, ended ones too."""
    parent, total = psutil.Process(pid), 0.0
    for process in (parent, *parent.children()):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def messages(runs: int, spans_each: int) -> Iterator[object]:
    """Interleaved runs, each with its root last."""
    for _ in range(runs // IN_FLIGHT):
        traces = [fullsend_trace(tools=SPANS_A_RUN - 3) for _ in range(IN_FLIGHT)]
        for start in range(0, SPANS_A_RUN, spans_each):
            yield from (trace.request(trace.spans[::-1][start : start + spans_each]) for trace in traces)


def measure(fleet: Fleet, postgres: Postgres, backend: StandIn, runs: int, spans_each: int) -> None:
    replica = fleet.replica(env={"OTEL_EXPORTER_OTLP_ENDPOINT": backend.url}).start()
    fleet.wait_until_shared([replica])
    requests = list(messages(runs, spans_each))
    pids = (replica.process.pid, postgres.process.pid)
    size = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND pg_table_is_visible(oid)"
    [(empty,)], before = query(fleet.url, size), list(map(cpu_seconds, pids))
    fleet.write(*requests)

    def delivered() -> bool:
        time.sleep(1)
        return replica.metric("tracescore_deliveries_total", result="delivered") == 2 * SCORES_A_RUN * runs

    eventually(delivered, 600, "every score to reach the rows and the backend")
    replica_cpu, ledger_cpu = (cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True))
    assert fleet.labels() == ["pass"] * SCORES_A_RUN * runs
    replica.terminate()
    query(fleet.url, "VACUUM outbox")
    stored = (query(fleet.url, size)[0][0] - empty) / runs
    spans = runs * SPANS_A_RUN
    click.echo(
        f"{spans_each:>2} spans a message: replica {replica_cpu / spans * 1e6:.0f} µs a span,"
        f" ledger {ledger_cpu / runs * 1e6:.0f} µs and {stored:,.0f} bytes a run."
        f" For {TARGET:,} spans a second: {replica_cpu / spans * TARGET:.0f} cores of replicas,"
        f" {ledger_cpu / spans * TARGET:.1f} of ledger"
    )


@click.command()
@click.option("--runs", default=10_000, show_default=True, type=click.IntRange(IN_FLIGHT, 100_000))
def main(runs: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka, postgres, backend = map(stack.enter_context, (Kafka(folder), Postgres(), StandIn()))
        for spans_each in (SPANS_A_RUN, 4, 1):
            (own := folder / str(spans_each)).mkdir()
            fleet = Fleet(own, kafka, postgres, stack, partitions=4)
            measure(fleet, postgres, backend, runs // IN_FLIGHT * IN_FLIGHT, spans_each)


if __name__ == "__main__":
    main()
