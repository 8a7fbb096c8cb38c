"""Arguments and output that several commands have in common."""

from collections.abc import Callable
from pathlib import Path

import click

from tracescore.common.text import printable
from tracescore.core.score import Label, Score

LABEL_COLOURS = {Label.PASS: "green", Label.FAIL: "red", Label.SKIP: "yellow", Label.ERROR: "magenta"}

files_argument = click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
manifests_option = click.option(
    "--manifests",
    type=click.Path(path_type=Path),
    envvar="TRACESCORE_MANIFESTS",
    help="A manifest, or a folder of them. Without it the built-in manifest scores every agent.",
)
config_option = click.option(
    "--config", type=click.Path(path_type=Path), envvar="TRACESCORE_CONFIG", help="A YAML file of settings."
)
data_dir_option = click.option(
    "--data-dir", metavar="DIR", help="Where the buffer, the ledger and the rows are kept.  [default: tracescore-data]"
)


def listen_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, meaning, port in (
        ("--admin", "Health, metrics and the page", 9464),
        ("--http", "OTLP over HTTP", 14318),
        ("--grpc", "OTLP over gRPC", 14317),
    ):
        command = click.option(flag, metavar="HOST:PORT", help=f"{meaning}.  [default: 127.0.0.1:{port}]")(command)
    return command


SCORE_HEADING = f"{'TRACE':<8}  {'RUN':<8}  {'AGENT':<16}  {'SCORE':<20}  {'LABEL':<5}  VALUE  EXPLANATION"


def warn(message: str) -> None:
    click.echo(printable(message), err=True)


def score_line(score: Score) -> str:
    """One row under `SCORE_HEADING`. Widths are fixed, so that rows can be printed as they come."""
    subject = score.subject
    label = click.style(f"{score.label:<5}", fg=LABEL_COLOURS[score.label])
    value = f"{score.value:.2f}" if score.has_value else "-"
    return (
        f"{subject.trace_id[:8]}  {subject.span_id[:8] or '-':<8}  {printable(subject.agent) or '-':<16}  "
        f"{printable(score.name):<20}  {label}  {value:>5}  {printable(score.explanation)}"
    )
