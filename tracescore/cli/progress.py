"""A progress bar on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text


class Bar:
    """One progress bar, and a way to print results while it shows."""

    def __init__(self, display: Progress, description: str) -> None:
        self._display = display
        self._task = display.add_task(description, total=None)

    def update(self, done: int, total: int) -> None:
        self._display.update(self._task, completed=done, total=total)

    def print(self, line: str) -> None:
        """A line of results, kept clear of the bar when both are on the terminal."""
        if self._display.disable or not sys.stdout.isatty():
            click.echo(line)
        else:
            self._display.console.print(Text.from_ansi(line), soft_wrap=True)


@contextmanager
def progress(description: str) -> Iterator[Bar]:
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), Progress.get_default_columns()[-1])
    hidden = not sys.stderr.isatty()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden
    ) as display:
        yield Bar(display, description)
