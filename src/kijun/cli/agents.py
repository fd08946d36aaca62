"""The command that calls the system under test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from kijun.cli.options import FILE, Open, on_cluster, reports, spends
from kijun.cli.reading import reads

if TYPE_CHECKING:
    from kijun.render.report import Report


@click.command()
@click.argument("cases", type=FILE)
@click.option("--system", required=True, metavar="NAME", help="Its entry: [systems.NAME].")
@click.option("--run", required=True, metavar="NAME", help="Store the outputs under this name.")
@click.option("--trials", type=click.IntRange(1), default=1, help="Calls for each case.")
@click.option("--product-version", metavar="TEXT", help="In place of the system's `version`.")
@on_cluster
@reports()
@spends
@reads
def generate(project: Open, cases: str, **given: Any) -> Report:
    """Call the system under test and store what it says.

    CASES is a table with the columns `id` and `input`. Run again, the same command resumes.
    """
    from kijun.verbs.generate import generate

    return generate(project(), cases, **given)


COMMANDS: list[click.Command] = [generate]
