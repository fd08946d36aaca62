"""The options of every command that reads a table."""

from functools import wraps
from typing import Any

import click

from kijun.cli.options import Command, with_options


def pairs(
    _: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[tuple[str, str]]:
    if bad := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{bad[0]!r} is not {option.metavar}.")
    return [(name, value) for name, _, value in (text.partition("=") for text in given)]


def reads(command: Command) -> Command:
    """Passes `options`."""

    @with_options(
        click.option("--column", multiple=True, callback=pairs, metavar="NAME=YOURS"),
        click.option("--where", multiple=True, callback=pairs, metavar="COL=VALUE"),
        click.option("--encoding", default="utf-8"),
        click.option("--sheet"),
    )
    @wraps(command)
    def run(*, column: Any, where: Any, encoding: str, sheet: str | None, **given: Any) -> Any:
        from kijun.files.options import ReadOptions

        return command(options=ReadOptions(dict(column), where, encoding, sheet), **given)

    return run
