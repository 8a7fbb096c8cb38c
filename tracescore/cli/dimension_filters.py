"""The flags that choose runs by their dimensions."""

from collections.abc import Callable

import click

from tracescore.core.dimensions import as_value


def _pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = {name.strip(): as_value(value) for name, _, value in (text.partition("=") for text in given)}
    if len(pairs) < len(given) or not all([*pairs, *pairs.values()]):
        raise click.BadParameter("expected DIMENSION=VALUE, as in release=v2, once for each dimension")
    return pairs


def dimension_options(command: Callable[..., None]) -> Callable[..., None]:
    where = click.option(
        "--where",
        metavar="DIMENSION=VALUE",
        multiple=True,
        callback=_pairs,
        help="Only runs with this value, as in release=v2. Repeat it for more dimensions.",
    )
    return click.option("--environment", help="Only runs in this environment.")(where(command))


def wanted_dimensions(environment: str | None, where: dict[str, str]) -> dict[str, str]:
    return where | {"environment": as_value(environment)} if environment else where
