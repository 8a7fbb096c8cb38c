"""`tracescore demo`."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from tracescore import demo
from tracescore.cli.running import running
from tracescore.cli.shared import SCORE_HEADING, listen_options, score_line
from tracescore.common.logs import configure_logging
from tracescore.core.score import Score
from tracescore.demo.agent import CONVERSATION, SCENARIOS, SampleAgent
from tracescore.service.service import Service
from tracescore.service.settings import load_settings

FIRST_PAUSE, LATER_PAUSE = 1.0, 5.0


@click.command("demo")
@listen_options
def command(**flags: object) -> None:
    """Run the service with a sample agent, and print scores as they come.

    It needs no key and no network, keeps nothing, and serves until it is interrupted.
    """
    # The sample's traces must not reach, or be shaped by, the user's own telemetry set-up.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"
    configure_logging("warning")
    with tempfile.TemporaryDirectory(prefix="tracescore-demo-") as folder:
        own = {"data_dir": folder, "manifests": Path(demo.__file__).parent, "settle": "500ms", "keep_runs_sample": 1}
        service = Service(load_settings(None, flags | own | {"show_content": True}, {}), time, [_print_scores])
        with running(service) as wait:
            click.echo(f"Page       http://{service.admin}/", err=True)
            click.echo(f"Spans in   {service.grpc} (gRPC), http://{service.http}/v1/traces", err=True)
            click.echo(f"Metrics    http://{service.admin}/metrics", err=True)
            click.echo("Two sample agents are at work, and now and then they err. Press Ctrl-C to stop.\n", err=True)
            click.echo(SCORE_HEADING)
            agent = SampleAgent(f"http://{service.http}")
            for count, _ in enumerate(_endless_runs(agent), 1):
                if wait(FIRST_PAUSE if count < len(SCENARIOS) + len(CONVERSATION) else LATER_PAUSE):
                    break
            agent.close()


def _endless_runs(agent: SampleAgent) -> Iterator[str]:
    while True:
        yield from map(agent.run, SCENARIOS.values())
        yield from agent.converse(CONVERSATION)


def _print_scores(scores: Sequence[Score]) -> None:
    click.echo("\n".join(map(score_line, scores)))
