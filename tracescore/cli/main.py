"""The `tracescore` command."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from tracescore import __version__
from tracescore.cli import commands
from tracescore.common.errors import StorageError, UserError


class Refusal(click.ClickException):
    """Unusable input: click prints the message, and exits with 2."""

    exit_code = 2


class Commands(click.Group):
    """Finds each command in the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (UserError, StorageError) as error:
            raise Refusal(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="tracescore", message="%(prog)s %(version)s")
def main() -> None:
    """Score AI agent runs from their OpenTelemetry spans."""
    import_module("tracescore.common.logs").configure_logging()
