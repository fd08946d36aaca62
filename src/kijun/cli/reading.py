"""The options of every command that reads a table."""

from functools import wraps
from typing import Any

import click

from kijun.cli.options import Command, with_options


def pairs(
    _: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[tuple[str, str]]:
    if bad := [text for text in given if "=" not in text or text.startswith("=")]:
        raise click.BadParameter(f"{bad[0]!r} is not {option.metavar}.")
    return [(name, value) for name, _, value in (text.partition("=") for text in given)]


where_option = click.option(
    "--where",
    multiple=True,
    callback=pairs,
    metavar="COL=VALUE",
    help="Keep only these rows. May repeat; values for one column are alternatives.",
)
_OPTIONS = {
    "columns": click.option(
        "--column",
        "columns",
        multiple=True,
        callback=lambda *given: dict(pairs(*given)),
        metavar="NAME=YOURS",
        help="Read your column as this one of Kijun's, as in output=answer. May repeat.",
    ),
    "where": where_option,
    "encoding": click.option(
        "--encoding", default="utf-8", metavar="NAME", help="If not UTF-8: cp932, for one."
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read."),
    "date_order": click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="Whether the day or the month comes first in 03/04/2027.",
    ),
}
_POLARITY = {
    "reversed": click.option(
        "--reversed", multiple=True, metavar="COL", help="In this column, yes or 1 is a failure."
    ),
    "not_reversed": click.option(
        "--not-reversed", multiple=True, metavar="COL", help="This column only looks reversed."
    ),
}


def reads(command: Command) -> Command:
    """Passes `options`."""
    return _passing_options(command, _OPTIONS)


def reads_labels(command: Command) -> Command:
    """As `reads`, for a table that holds labels."""
    return _passing_options(command, _OPTIONS | _POLARITY)


def _passing_options(command: Command, flags: dict[str, Command]) -> Command:
    @with_options(*flags.values())
    @wraps(command)
    def run(**given: Any) -> Any:
        from kijun.files.options import ReadOptions

        options = ReadOptions(**{name: given.pop(name) for name in flags})
        return command(options=options, **given)

    return run
