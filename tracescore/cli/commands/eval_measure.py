"""`tracescore eval-measure`."""

import os
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import click
import structlog

from tracescore.cli.shared import SCORE_HEADING, score_line
from tracescore.exporter.destinations.jsonl import FILE_NAME
from tracescore.fullsend.export import export
from tracescore.fullsend.measuring import measure
from tracescore.fullsend.resolution import agent_name, local_manifest, manifest_path, stock_manifest
from tracescore.fullsend.run_folders import find_telemetry
from tracescore.scorers.engine.pool import ScorerPool
from tracescore.scorers.manifests.manifest_set import Manifests

log = structlog.get_logger()


def _path(_context: click.Context, _option: click.Parameter, text: str | None) -> Path | None:
    """Jobs pass variables that may be empty, and an empty path would otherwise mean the current folder."""
    return Path(text) if text else None


_file_option = partial(click.option, metavar="FILE", callback=_path)
_folder_option = partial(click.option, metavar="DIR", callback=_path)


@click.command("eval-measure")
@_file_option("--telemetry", help="The file to score.")
@_folder_option("--output-dir", help="Or find it: in the agent's newest run folder under DIR.")
@_file_option("--registry", help="The manifest.")
@click.option("--agent", metavar="NAME", help="Or find it: under --fullsend-dir, else in GitHub's fullsend-ai/agents.")
@_folder_option("--fullsend-dir", help="Holds eval/measurements/NAME.yaml. Give only a folder that you trust.")
@click.option("--offline", is_flag=True, help="Never fetch a manifest.")
@_folder_option("--out-dir", help="Where the rows and the ledger go.  [default: beside the telemetry]")
def command(
    telemetry: Path | None,
    output_dir: Path | None,
    registry: Path | None,
    agent: str | None,
    fullsend_dir: Path | None,
    offline: bool,
    out_dir: Path | None,
) -> None:
    """Score a fullsend run, in place of `fullsend eval-measure`.

    New rows are added to eval-measurements.jsonl, and exported if an OTLP endpoint is set. The exit status is 0 when
    scores fail, when the telemetry or the manifest is missing, and when the fetch or the export fails.
    """
    if not telemetry and not output_dir:
        raise click.UsageError("give --telemetry or --output-dir")
    if not registry and not agent:
        raise click.UsageError("give --registry or --agent")
    agent = agent_name(agent) if agent else None
    found = telemetry or (output_dir and find_telemetry(output_dir, agent))
    if not found or not found.exists():
        log.info("nothing to score: there is no telemetry", path=str(telemetry or output_dir))
    elif manifests := _find_manifest(registry, agent, fullsend_dir, offline=offline):
        _score(found, manifests, out_dir or found.parent)
    else:
        log.info("nothing to score: there is no manifest")


def _find_manifest(
    registry: Path | None, agent: str | None, fullsend_dir: Path | None, *, offline: bool
) -> Manifests | None:
    if registry:
        return local_manifest(registry)
    assert agent
    own = local_manifest(fullsend_dir / manifest_path(agent)) if fullsend_dir else None
    return own if own or offline else stock_manifest(agent, os.environ)


def _score(telemetry: Path, manifests: Manifests, folder: Path) -> None:
    for warning in manifests.warnings():
        log.warning(warning)
    with closing(ScorerPool(time)) as pool:
        scores = measure(telemetry, manifests, folder, pool)
    if not scores:
        log.info("no new rows", telemetry=str(telemetry))
        return
    log.info("wrote new rows", rows=len(scores), path=str(folder / FILE_NAME), telemetry=str(telemetry))
    export(scores, os.environ, time)
    click.echo("\n".join([SCORE_HEADING, *map(score_line, scores)]))
