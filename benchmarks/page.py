"""How the page does with a large ledger, and what it costs ingest. Run it with the virtual environment's Python."""

import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
import psutil
import requests

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.service import Tracescore
from support.telemetry import fullsend_trace, trace_request
from tracescore.core.score import Label, Score, Subject
from tracescore.store.ledger import Entry, Ledger
from tracescore.web.worker import MAX_PAUSE

BATCH_RUNS, MEASUREMENTS = 250, 4
TENANTS, TURNS = 20, 5
CANARY_SECONDS, BROKEN_AGENT = 6 * 3600, 7
HEAVY = "/?window=30d"
PATHS = (
    "/",
    HEAVY,
    "/?window=30d&agent=agent-7",
    "/?window=30d&name=absent",
    "/api/trends?window=30d&limit=200",
    "/failures",
    "/failures?agent=agent-7&name=check_1",
    "/failures?agent=absent",
    "/failures?reason=absent&window=30d",
    f"/run?trace_id={7:032x}&span_id={7:016x}",
    "/status",
    "/api/trends?window=30d&environment=prod",
    "/api/failures?tenant=absent",
    "/api/compare?agent=agent-7&environment=prod&baseline=v1&candidate=v2",
    "/api/compare?agent=agent-7&by=tenant&baseline=t1&candidate=t2&window=30d",
    "/api/changes",
    "/api/changes?environment=prod&window=7d",
    "/api/changes?agent=agent-7&window=30d",
    "/api/changes?window=30d",
    "/api/changes?environment=prod&window=30d",
)


def batch(first_run: int, agents: int, failing: float, chance: random.Random, ended_at: float) -> list[Score]:
    """Runs come in conversations. In the last hours a fifth are of a new release, in which one agent fails."""
    scores, has_canary = [], ended_at > time.time() - CANARY_SECONDS
    for run in range(first_run, first_run + BATCH_RUNS):
        if run % TURNS == 0:
            agent, is_canary = run // TURNS % agents, has_canary and chance.random() < 0.2
            dimensions = {"environment": "prod", "release": "v2" if is_canary else "v1", "model": "model-a"}
            dimensions["tenant"] = f"t{chance.randrange(TENANTS)}"
            fails = 0.8 if is_canary and agent == BROKEN_AGENT else failing
        ids = (f"{run:032x}", f"{run:016x}", f"agent-{agent}")
        subject = Subject(*ids, "", "genai", b"", int(ended_at * 1e9), "", f"chat-{run // TURNS}", dimensions)
        for number in range(MEASUREMENTS):
            label, reason = (Label.FAIL, "tool_loop") if chance.random() < fails else (Label.PASS, None)
            why = "get_status was called 5 times with the same arguments; the limit is 3"
            scores.append(Score(subject, f"check_{number}", f"em-00{number}@1", label, 0.0, why, reason, {}))
    return scores


def fill(data_dir: Path, runs: int, agents: int, failing: float, days: float) -> None:
    data_dir.mkdir()
    chance, start = random.Random(1), time.time() - days * 86400
    with closing(Ledger(data_dir, time)) as ledger:
        for first_run in range(0, runs, BATCH_RUNS):
            ended_at = start + (first_run + BATCH_RUNS) / runs * days * 86400
            ledger.commit(Entry(batch(first_run, agents, failing, chance, ended_at)), [])


def write_cost(data_dir: Path, agents: int, failing: float, *, with_page: bool) -> float:
    """CPU microseconds a score to record 50 batches, with or without the page's counts and index."""
    data_dir.mkdir()
    chance = random.Random(1)
    batches = [batch(number * BATCH_RUNS, agents, failing, chance, time.time()) for number in range(50)]
    with closing(Ledger(data_dir, time)) as ledger:
        if not with_page:
            vars(ledger.scores.counts)["add"] = lambda *_: None
            with ledger.database.writing() as transaction:
                transaction.execute("DROP INDEX scores_not_passed")
        started = time.process_time()
        for scores in batches:
            ledger.commit(Entry(scores), [])
        return (time.process_time() - started) * 1e6 / sum(map(len, batches))


def median_ms(action: Callable[[], object], times: int, pause: float) -> float:
    def once() -> float:
        time.sleep(pause)
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(times)) * 1000


def getter(service: Tracescore, path: str) -> Callable[[], None]:
    session = requests.Session()
    session.trust_env = False
    return lambda: session.get(f"http://{service.admin}{path}", timeout=60).raise_for_status()


@contextmanager
def repeating(action: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def report_view(service: Tracescore, path: str) -> None:
    process, get, cpu = psutil.Process(service.process.pid), getter(service, path), []

    def metered() -> None:
        before = sum(process.cpu_times()[:2])
        get()
        cpu.append(sum(process.cpu_times()[:2]) - before)

    elapsed = median_ms(metered, 3, MAX_PAUSE)
    click.echo(f"{elapsed:8.1f} ms  ({statistics.median(cpu) * 1000:3.0f} ms of CPU)  {path}")


def report_ingest(service: Tracescore, when: str) -> None:
    pending = [trace_request([span for _ in range(50) for span in fullsend_trace().spans]) for _ in range(100)]
    click.echo(f"{median_ms(lambda: service.send(pending.pop()), 100, 0.05):8.1f} ms  50 runs acknowledged, {when}")
    click.echo(f"{median_ms(getter(service, '/healthz'), 100, 0.02):8.1f} ms  /healthz, {when}")


@click.command(help=__doc__)
@click.option("--scores", default=1_000_000, show_default=True)
@click.option("--agents", default=20, show_default=True, help="Distinct agent names.")
@click.option("--failing", default=0.05, show_default=True, help="The share of scores that fail.")
@click.option("--days", default=29.0, show_default=True, help="The time over which the runs are spread.")
def main(scores: int, agents: int, failing: float, days: float) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for with_page, title in ((False, "without"), (True, "with")):
            cost = min(write_cost(folder / f"{title}-{n}", agents, failing, with_page=with_page) for n in range(3))
            click.echo(f"{cost:8.1f} µs  CPU to record a score, {title} the page's counts and index")
        fill(folder / "data", scores // MEASUREMENTS, agents, failing, days)
        with Tracescore(folder, config="dimensions: {tenant: app.tenant}") as service:
            for path in PATHS:
                report_view(service, path)
            report_ingest(service, "with no reader")
            with repeating(getter(service, HEAVY)):
                report_ingest(service, f"while {HEAVY} is read without pause")


if __name__ == "__main__":
    main()
