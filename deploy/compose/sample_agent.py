"""Send runs of the sample agent, to see scores and alerts before your own agent is connected."""

import time

import click

from tracescore.demo.agent import SCENARIOS, SampleAgent


@click.command(help=__doc__)
@click.argument("scenario", type=click.Choice(list(SCENARIOS)))
@click.option("--endpoint", default="http://127.0.0.1:4318", show_default=True, help="An OTLP/HTTP receiver.")
@click.option("--runs", default=60, show_default=True)
@click.option("--pause", default=1.0, show_default=True, help="Seconds between runs.")
def main(scenario: str, endpoint: str, runs: int, pause: float) -> None:
    agent = SampleAgent(endpoint)
    for _ in range(runs):
        click.echo(f"{scenario}  trace {agent.run(SCENARIOS[scenario])}")
        time.sleep(pause)
    agent.close()


if __name__ == "__main__":
    main()
