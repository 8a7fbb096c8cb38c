"""`tracescore schema`."""

import json

import click

from tracescore.scorers.manifests.schema import manifest_schema


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of manifests, for editors. It covers installed scorers too."""
    click.echo(json.dumps(manifest_schema(), indent=2))
