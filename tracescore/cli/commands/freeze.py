"""`tracescore freeze`."""

import json
import time
from contextlib import closing
from pathlib import Path

import click

from tracescore.cli.dimension_filters import dimension_options, wanted_dimensions
from tracescore.cli.progress import progress
from tracescore.cli.shared import config_option, data_dir_option, parse_moment, since_option, warn
from tracescore.cli.stores import open_ledger
from tracescore.common.errors import UserError
from tracescore.core.score import Label
from tracescore.gate.freezing import frozen_documents
from tracescore.gate.settings import CASE_ATTRIBUTE
from tracescore.store.ledger.kept_runs import KeptRunFilter


@click.command("freeze")
@config_option
@data_dir_option
@click.option("--agent", help="Only this agent's runs.")
@click.option("--label", type=click.Choice([label.value for label in Label]), help="Only runs with such a score.")
@click.option("--measurement", metavar="NAME", help="Only runs that it scored; with --label, that it gave that label.")
@dimension_options
@since_option
@click.option("--until", metavar="WHEN", callback=parse_moment, help="The same, for the end.")
@click.option("--limit", type=click.IntRange(1, 2**31), help="Only the newest so many.")
@click.option("--case-attribute", default=CASE_ATTRIBUTE, show_default=True, help="Added to roots that lack it.")
def command(
    config: Path | None,
    data_dir: str | None,
    agent: str | None,
    label: str | None,
    measurement: str | None,
    environment: str | None,
    where: dict[str, str],
    since: float | None,
    until: float | None,
    limit: int | None,
    case_attribute: str,
) -> None:
    """Print the runs that the service kept as OTLP JSON lines, for the gate or `tracescore score`.

    The service keeps runs with a fail or an error, and a sample of the rest. They hold whatever content was captured.
    """
    with closing(open_ledger(config, data_dir, time)) as ledger, progress("Freezing") as bar:
        dimensions = wanted_dimensions(environment, where)
        if dimensions and ledger.version < 2:
            raise UserError("the ledger is an older release's, which recorded no dimensions")
        keys = ledger.kept_runs.find(KeptRunFilter(agent, label, measurement, since, until, dimensions))[
            -(limit or 0) :
        ]
        frozen = 0
        # A running service may prune a run between the two reads.
        for frozen, run in enumerate(filter(None, (ledger.kept_run(*key) for key in keys)), 1):
            bar.update(frozen, len(keys))
            conversation = ledger.kept_runs.conversation(run.trace_id, run.span_id) if ledger.version >= 2 else None
            for document in frozen_documents(run, case_attribute, conversation):
                bar.print(json.dumps(document, separators=(",", ":")))
    if not frozen:
        raise UserError("no kept run matches; the service keeps runs with a fail or an error, and a sample of the rest")
    warn(f"Froze {frozen:,} run(s).")
