"""`tracescore serve`."""

import math
import os
import time
from pathlib import Path

import click

from tracescore.cli.running import running
from tracescore.cli.shared import config_option, data_dir_option, listen_options, manifests_option
from tracescore.common.logs import configure_logging
from tracescore.service.service import Service
from tracescore.service.settings import load_settings


@click.command("serve")
@config_option
@manifests_option
@data_dir_option
@listen_options
@click.option("--settle", metavar="DURATION", help="How long a trace must be quiet before scoring.  [default: 2s]")
@click.option("--abandon-after", metavar="DURATION", help="When to give up on a silent trace.  [default: 2h]")
@click.option("--buffer-limit", metavar="SIZE", help="Past this, the longest-idle runs are evicted.  [default: 2GiB]")
def command(config: Path | None, **flags: object) -> None:
    """Receive spans, score each run as it ends, and deliver the scores.

    Flags outrank TRACESCORE_* variables, which outrank the config file.
    Set OTEL_EXPORTER_OTLP_ENDPOINT to say where scores go.
    """
    settings = load_settings(config, flags, os.environ)
    configure_logging(settings.log_level)
    with running(Service(settings, time)) as wait:
        wait(math.inf)
