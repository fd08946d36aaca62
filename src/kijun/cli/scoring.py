"""`generate`, `score` and `trace`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from kijun.cli.language import Command
from kijun.cli.options import (
    FILE,
    Open,
    in_project,
    judge_option,
    on_cluster,
    reads,
    reports,
    spends,
)
from kijun.i18n import tr_later

if TYPE_CHECKING:
    from kijun.render.report import Report


@click.command(
    cls=Command,
    help=tr_later(
        "Call the system under test and store what it says.\n\n"
        "CASES is a table with the columns `id` and `input`. Run again, the same command "
        "resumes."
    ),
)
@click.argument("cases", type=FILE)
@click.option(
    "--system", required=True, metavar="NAME", help=tr_later("Its entry: [systems.NAME].")
)
@click.option(
    "--run", required=True, metavar="NAME", help=tr_later("Store the outputs under this name.")
)
@click.option("--trials", type=click.IntRange(1), default=1, help=tr_later("Calls for each case."))
@click.option(
    "--product-version", metavar="TEXT", help=tr_later("In place of the system's `version`.")
)
@on_cluster
@reports()
@spends
@reads
def generate(project: Open, cases: str, **given: Any) -> Report:
    from kijun.features.generate.command import generate

    return generate(project(), cases, **given)


@click.command(
    cls=Command,
    help=tr_later(
        "Run the checks and judges on stored outputs.\n\n"
        "Run again, it resumes, or reprints with no call. Exits 1 if a blocking check fails."
    ),
)
@click.argument("outputs", metavar="RUN_OR_FILE", type=FILE)
@judge_option
@click.option(
    "--repeats", type=click.IntRange(1, 100), default=1, help=tr_later("Ask this many times.")
)
@click.option("--fresh", is_flag=True, help=tr_later("Score anew, even what has been scored."))
@click.option(
    "--retry-unanswered", is_flag=True, help=tr_later("Ask again where there was no verdict.")
)
@click.option(
    "--batch", is_flag=True, help=tr_later("Use the provider's batch API: cheaper, but slow.")
)
@on_cluster
@reads
@reports()
@spends
def score(project: Open, **given: Any) -> Report:
    from kijun.features.score.command import score

    return score(project(), **given)


@click.command(
    cls=Command, help=tr_later("Show every rating of one output, and where each came from.")
)
@click.argument("run")
@click.argument("id")
@reports()
@in_project
def trace(**given: Any) -> Report:
    from kijun.features.score.trace import trace

    return trace(**given)
