"""Arguments and output that several commands have in common."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click

from tracescore.common.options import parse_duration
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


def parse_moment(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        return time.time() - parse_duration(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("expected an age such as 2h or 7d, or a time such as 2026-09-22T14:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


since_option = click.option(
    "--since", metavar="WHEN", callback=parse_moment, help="An age such as 2h or 7d, or a time (UTC unless it says)."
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
