"""`generate`, `score`, `export` and `trace`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import click

from kijun.cli.language import Command
from kijun.cli.options import (
    FILE,
    FORMATS,
    Open,
    in_project,
    judge_option,
    on_cluster,
    reads,
    reports,
    show,
    spends,
)
from kijun.i18n import tr_later

if TYPE_CHECKING:
    from kijun.core.workspace import Workspace
    from kijun.files.options import ReadOptions
    from kijun.render.report import Format, Report


@click.command(
    cls=Command,
    help=tr_later(
        "Call the system under test and store what it says.\n\n"
        "CASES is a table with an `input` for each case. Run again, the same command "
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
def generate(
    project: Open,
    cases: str,
    system: str,
    run: str,
    trials: int,
    product_version: str | None,
    options: ReadOptions,
) -> Report:
    from kijun.features.generate.command import generate

    return generate(
        project(),
        cases,
        system=system,
        run=run,
        trials=trials,
        product_version=product_version,
        options=options,
    )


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
def score(
    project: Open,
    outputs: str,
    judges: Sequence[str],
    repeats: int,
    fresh: bool,
    retry_unanswered: bool,
    batch: bool,
    options: ReadOptions,
) -> Report:
    from kijun.features.score.command import score

    return score(
        project(),
        outputs,
        judges=judges,
        repeats=repeats,
        fresh=fresh,
        retry_unanswered=retry_unanswered,
        batch=batch,
        options=options,
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Write a run's results to a file, one row an output.\n\n"
        "Each row has the output's columns, the judges' verdicts and reasons, the checks and "
        "people's labels. No judge is called."
    ),
)
@click.argument("run", metavar="RUN_OR_FILE", type=FILE)
@click.option(
    "--output",
    required=True,
    type=FILE,
    metavar="FILE",
    help=tr_later("Its name ends in .csv, .xlsx, .jsonl or .parquet."),
)
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="text",
    help=tr_later("How to write the report."),
)
@reads
@in_project
def export(
    workspace: Workspace, run: str, output: str, format: Format, options: ReadOptions
) -> None:
    from kijun.features.score.export import export

    with redirect_stdout(sys.stderr):  # users' checks may print
        report = export(workspace, run, output, options=options)
    show(report, format, None, excerpts=False, verbose=True)


@click.command(
    cls=Command, help=tr_later("Show every rating of one output, and where each came from.")
)
@click.argument("run")
@click.argument("id")
@reports()
@in_project
def trace(workspace: Workspace, run: str, id: str) -> Report:
    from kijun.features.score.trace import trace

    return trace(workspace, run, id)
