"""`tracescore inspect`."""

import json
from pathlib import Path

import click

from tracescore.cli.run_report import as_scored, report_traces
from tracescore.cli.shared import files_argument, manifests_option, warn
from tracescore.core.run.document import run_document
from tracescore.receiver.files import read_runs, read_traces
from tracescore.scorers.manifests.manifest_set import Manifests


@click.command("inspect")
@files_argument
@manifests_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a run instead of a tree.")
def command(files: tuple[Path, ...], manifests: Path | None, as_json: bool) -> None:
    """Show each run in files and folders as scorers see it, and why one would not be scored."""
    loaded = Manifests.load(manifests)
    if as_json:
        for run in as_scored(read_runs(files, loaded.selectors, warn), loaded):
            click.echo(json.dumps(run_document(run)))
        return
    empty = True
    for report in report_traces(read_traces(files, warn), loaded):
        empty = False
        click.echo(f"{report}\n")
    if empty:
        warn("No spans were found.")
