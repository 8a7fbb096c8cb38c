"""`tracescore draft`."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from tracescore.authoring.draft import Example, draft_manifest
from tracescore.cli.progress import Bar, progress
from tracescore.cli.shared import config_option, data_dir_option, since_option, warn
from tracescore.common.errors import UserError
from tracescore.core.run.conversation import Conversation
from tracescore.core.score import Label
from tracescore.receiver.files import read_runs
from tracescore.scorers.engine.pool import ScorerPool


@click.command("draft")
@click.argument("files", nargs=-1, type=click.Path(exists=True, allow_dash=True, path_type=Path))
@config_option
@data_dir_option
@click.option("--agent", help="Only this agent's runs; `unknown` for those with no name.")
@since_option
def command(
    files: tuple[Path, ...], config: Path | None, data_dir: str | None, agent: str | None, since: float | None
) -> None:
    """Print a manifest that fits the runs in FILES, or else those that the service kept.

    It has an allow-list of tools, budgets, a loop limit and the built-in checks. Whatever would fail one of the runs
    is commented out. It holds the names of agents and tools, and no content.
    """
    if files and (data_dir or since is not None):
        raise click.UsageError("--data-dir and --since are for the service's kept runs; give them or FILES")
    with closing(ScorerPool(time)) as pool, progress("Drafting") as bar:
        examples = _from_files(files, agent, bar) if files else _from_ledger(config, data_dir, agent, since, bar)
        text = draft_manifest(examples, pool, bar.update)
    click.echo(text.encode(), nl=False)


def _from_files(files: tuple[Path, ...], agent: str | None, bar: Bar) -> Iterator[Example]:
    for run in read_runs(files, [], warn, bar.update):
        if agent is None or agent.casefold() == (run.agent or "unknown").casefold():
            yield Example(run)


def _from_ledger(
    config: Path | None, data_dir: str | None, agent: str | None, since: float | None, bar: Bar
) -> Iterator[Example]:
    # The ledger imports SQLAlchemy, which files do not need.
    from tracescore.cli.stores import open_ledger
    from tracescore.store.ledger.kept_runs import DamagedRunError, KeptRunFilter

    with closing(open_ledger(config, data_dir, time)) as ledger:
        keys = ledger.kept_runs.find(KeptRunFilter(agent, since=since))
        if not keys:
            raise UserError("no kept run matches; the service keeps runs with a fail or an error, and a sample")
        failed = set(ledger.kept_runs.find(KeptRunFilter(agent, Label.FAIL.value, since=since)))
        for done, key in enumerate(keys):
            bar.update(done, len(keys))
            try:
                run = ledger.kept_run(*key)
            except DamagedRunError as error:
                warn(f"{error}, and is left out")
                continue
            # Of a whole conversation, only its last root is a span.
            if run and not isinstance(run, Conversation):
                yield Example(run, key in failed)
