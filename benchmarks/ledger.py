"""How long the ledger takes to migrate, and to insert rows. Run it with the virtual environment's Python."""

import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import click
from pydantic import SecretStr

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.old_ledger import restore_old_ledger
from support.postgres import Postgres
from tracescore.store.ledger import Ledger
from tracescore.store.ledger.schema import SCORES
from tracescore.store.settings import LedgerLocation

MEASUREMENTS, BATCH = 4, 500
COLUMNS = (
    "trace_id",
    "span_id",
    "name",
    "version",
    "agent",
    "label",
    "value",
    "work_item_id",
    "details",
    "explanation",
)

postgres_option = click.option("--postgres", is_flag=True, help="Start a PostgreSQL server, and use that.")


@contextmanager
def empty_database(postgres: bool) -> Iterator[LedgerLocation]:
    if postgres:
        with Postgres() as server:
            yield SecretStr(server.url)
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)


def score_rows() -> Iterator[tuple[object, ...]]:
    """`COLUMNS` and then a time. Each run has four scores, one of them a judge's, and 5% of scores fail."""
    chance, now = random.Random(1), time.time()
    judged, why = (
        json.dumps({"rubric_digest": "0" * 64, "model": "judge"}),
        "get_status was called 5 times; the limit is 3",
    )
    while True:
        now += 0.001
        run, agent = (chance.randbytes(16).hex(), chance.randbytes(8).hex()), f"agent-{chance.randrange(20)}"
        for number in range(MEASUREMENTS):
            label = "fail" if chance.random() < 0.05 else "pass"
            yield *run, f"check_{number}", f"em-{number}@1", agent, label, 0.0, "", None if number else judged, why, now


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@postgres_option
@click.option("--scores", default=1_000_000, show_default=True)
def migration(postgres: bool, scores: int) -> None:
    """From version 1 to the newest."""
    with empty_database(postgres) as location:
        restore_old_ledger(location)
        rows = islice(score_rows(), scores)
        with closing(Ledger.existing(location, time)) as old:
            while batch := list(islice(rows, 100_000)):
                with old.database.writing() as transaction:
                    transaction.bulk_insert(SCORES, (*COLUMNS, "scored_at"), batch)
        started = time.perf_counter()
        Ledger(location, time).close()
        click.echo(f"{time.perf_counter() - started:.1f} s to migrate {scores:,} scores")


@main.command()
@postgres_option
def inserts(postgres: bool) -> None:
    """This process's CPU time for a score, through the driver and through SQLAlchemy Core."""
    columns, rows = (*COLUMNS, "counted_at"), score_rows()
    seconds = {"bulk_insert": 0.0, "Core": 0.0}
    with empty_database(postgres) as location, closing(Ledger(location, time)) as ledger:
        for way in list(seconds) * 40:
            batch = list(islice(rows, BATCH))
            with ledger.database.writing() as transaction:
                started = time.process_time()
                if way == "Core":
                    transaction.execute_each(SCORES.insert(), [dict(zip(columns, row, strict=True)) for row in batch])
                else:
                    transaction.bulk_insert(SCORES, columns, batch)
                seconds[way] += time.process_time() - started
    for way, total in seconds.items():
        click.echo(f"{total * 1e6 / (40 * BATCH):6.1f} µs a score with {way}")


if __name__ == "__main__":
    main()
