"""What commands share, as decorators that add options and hand the command one value for them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kijun.i18n import tr, tr_later

if TYPE_CHECKING:
    from kijun.core.workspace import Workspace
    from kijun.files.options import DateOrder
    from kijun.render.report import Format, Report

Callback = Callable[..., Any]
Open = Callable[[], "Workspace"]  # opens the project, which some commands can do without
Pairs = Sequence[tuple[str, str]]  # from an option that repeats NAME=VALUE
FORMATS = ("text", "json", "markdown", "html")
FILE = click.Path(readable=False)  # checks nothing, but lets a shell complete the names of files


def with_options(*options: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    """Several options as one decorator."""

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def reports(*more_formats: str) -> Callable[[Callable[..., Report]], Callback]:
    """For a command that returns a report: show it, and exit with its code."""

    def decorate(command: Callable[..., Report]) -> Callback:
        @with_options(
            click.option(
                "--format",
                type=click.Choice(FORMATS + more_formats),
                default="text",
                help=tr_later("How to write the report."),
            ),
            click.option(
                "--output", type=click.Path(dir_okay=False), help=tr_later("Write the report here.")
            ),
            click.option(
                "--verbose", is_flag=True, help=tr_later("Show the full report, not the short one.")
            ),
            click.option(
                "--excerpts", is_flag=True, help=tr_later("Quote texts in Markdown and JUnit.")
            ),
        )
        @wraps(command)
        def run(
            *, format: Format, output: str | None, verbose: bool, excerpts: bool, **others: object
        ) -> int:
            if output:  # before any call is paid for
                _require_report_path(output)
            with redirect_stdout(sys.stderr):  # users' functions may print
                report = command(**others)
            if take := click.get_current_context().obj:  # the demo shows reports its own way
                take(report)
            else:
                show(report, format, output, verbose, excerpts)
            return report.exit_code

        return run

    return decorate


def _require_report_path(output: str) -> None:
    from kijun.core.workspace import project_files
    from kijun.files.destinations import require_report_path

    context = click.get_current_context()
    paths = [p for p in context.command.params if isinstance(p.type, click.Path)]
    given = [context.params[p.name] for p in paths if p.name and p.name != "output"]
    require_report_path(output, [*filter(None, given), *project_files(Path())])


def show(report: Report, format: Format, output: str | None, verbose: bool, excerpts: bool) -> None:
    """Print the report, or write it to `output`."""
    if output:
        _require_report_path(output)  # the command itself may have written a file there
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        written = report.render(format, verbose=verbose, excerpts=excerpts)
        Path(output).write_text(written + "\n", encoding="utf-8")
    elif format == "text":
        report.show(verbose=verbose)
    else:
        click.echo(report.render(format, verbose=verbose, excerpts=excerpts))


def in_project(command: Callback) -> Callback:
    """Open the project, and pass it as `workspace`."""

    @wraps(command)
    def run(**others: object) -> object:
        from kijun.core.workspace import Workspace

        return command(workspace=Workspace.find(), **others)

    return run


def spends(command: Callback) -> Callback:
    """For a command that makes calls. Passes `project`, which opens the workspace within limits."""

    @with_options(
        click.option(
            "--dry-run", is_flag=True, help=tr_later("Count calls, tokens and cost; call nothing.")
        ),
        click.option(
            "--max-calls", type=click.IntRange(0), help=tr_later("Never make more calls than this.")
        ),
    )
    @wraps(command)
    def run(
        *, dry_run: bool, max_calls: int | None, cluster: str | None = None, **others: object
    ) -> object:
        from kijun.core.runner.plan import DryRun

        def project() -> Workspace:
            from kijun.core.workspace import Workspace

            return replace(Workspace.find(), dry_run=dry_run, max_calls=max_calls, cluster=cluster)

        try:
            return command(project=project, **others)
        except DryRun as stopped:
            return stopped.plan

    return run


judge_option = click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="NAME",
    help=tr_later("Only this judge. May repeat."),
)
run_option = click.option(
    "--run", "runs", multiple=True, metavar="NAME", help=tr_later("Only this run. May repeat.")
)
on_cluster = click.option(
    "--cluster", metavar="ADDRESS", help=tr_later("Spread the work over a Dask cluster.")
)
allow_production = click.option(
    "--allow-production",
    metavar="CODE",
    help=tr_later("Let the production text that was shown with this code go into git."),
)


def pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Pairs:
    """Split each NAME=VALUE of an option."""
    if bad := [text for text in given if "=" not in text or text.startswith("=")]:
        raise click.BadParameter(tr("{text!r} is not {form}.", text=bad[0], form=option.metavar))
    return [(name, value) for name, _, value in (text.partition("=") for text in given)]


where_option = click.option(
    "--where",
    multiple=True,
    callback=pairs,
    metavar="COL=VALUE",
    help=tr_later("Keep only these rows. May repeat; values for one column are alternatives."),
)
_OPTIONS = [
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=pairs,
        metavar="NAME=YOURS",
        help=tr_later("Read your column as this one of Kijun's, as in output=answer. May repeat."),
    ),
    where_option,
    click.option(
        "--encoding",
        default="utf-8",
        metavar="NAME",
        help=tr_later("If not UTF-8: cp932, for one."),
    ),
    click.option("--sheet", metavar="NAME", help=tr_later("Which sheet of a workbook to read.")),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help=tr_later("Whether the day or the month comes first in 03/04/2027."),
    ),
]
_POLARITY = [
    click.option(
        "--reversed",
        multiple=True,
        metavar="COL",
        help=tr_later("In this column, yes or 1 is a failure."),
    ),
    click.option(
        "--not-reversed",
        multiple=True,
        metavar="COL",
        help=tr_later("This column only looks reversed."),
    ),
]


def reads(command: Callback) -> Callback:
    """Add the options for reading a table, and pass them as one `options`."""
    return _passing_options(command, _OPTIONS)


def reads_labels(command: Callback) -> Callback:
    """As `reads`, for a table that holds labels."""
    return _passing_options(command, _OPTIONS + _POLARITY)


def _passing_options(command: Callback, flags: Sequence[Callback]) -> Callback:
    @with_options(*flags)
    @wraps(command)
    def run(
        *,
        columns: Pairs,
        where: Pairs,
        encoding: str,
        sheet: str | None,
        date_order: DateOrder | None,
        reversed: Sequence[str] = (),
        not_reversed: Sequence[str] = (),
        **others: object,
    ) -> object:
        from kijun.files.options import ReadOptions

        options = ReadOptions(
            dict(columns), where, encoding, sheet, date_order, reversed, not_reversed
        )
        return command(options=options, **others)

    return run
