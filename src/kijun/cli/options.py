"""What commands share, as decorators that add options and hand the command one value for them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kijun.i18n import tr, tr_later

if TYPE_CHECKING:
    from kijun.core.workspace import Workspace
    from kijun.files.options import DateOrder, ReadOptions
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


def gathered(
    name: str, make: Callable[..., object], *options: Callback
) -> Callable[[Callback], Callback]:
    """Add these options. Their values go to `make`, and its result to the command, as `name`."""

    def decorate(command: Callback) -> Callback:
        @with_options(*options)
        @wraps(command)
        def run(**given: object) -> object:
            own = {key: given.pop(key) for key in signature(make).parameters if key in given}
            return command(**given, **{name: make(**own)})

        return run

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
                try:
                    show(report, format, output, verbose, excerpts)
                except (BrokenPipeError, SystemExit):  # rich exits by itself
                    # The reader has left, as `head` does. Exit 1 would mean a blocked release.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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
max_trials_option = click.option(
    "--max-trials",
    type=click.IntRange(1),
    metavar="N",
    help=tr_later("The most trials of each case that this gate makes (8)."),
)


def base_option(*, required: bool) -> Callback:
    return click.option(
        "--base",
        required=required,
        metavar="REF",
        help=tr_later("Take the lock, anchors and policy from this git ref."),
    )


def threshold_option(help: str) -> Callback:
    return click.option(
        "--threshold", multiple=True, callback=_thresholds, metavar="[JUDGE=]X", help=help
    )


def _thresholds(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    """Read each `[JUDGE=]X`. The judge of a bare X is ""."""
    named = [text.rpartition("=") for text in given]
    cuts = {judge: click.FLOAT(cut) for judge, _, cut in named}
    if len(cuts) < len(named):
        raise click.BadParameter(tr("Give one for all judges, or one for each, as in JUDGE=0.5."))
    return cuts


def limit_option(flag: str, help: str) -> Callback:
    """An option for one number of a policy."""
    return click.option(flag, type=float, metavar="X", help=help)


acceptance_limits = with_options(
    limit_option("--min-kappa", tr_later("The least kappa to accept (0.6).")),
    limit_option("--max-false-accept", tr_later("The share of failures that may pass (0.2).")),
    limit_option("--max-false-reject", tr_later("The share of passes that may fail (0.2).")),
)


def sets_policy(*options: Callback) -> Callable[[Callback], Callback]:
    """Add options for keys of [gate.NAME], and pass the keys that they set as one `policy`."""
    return gathered("policy", _policy, *options)


def _policy(
    max_drop: float | None = None,
    max_flip: float | None = None,
    min_kappa: float | None = None,
    max_false_accept: float | None = None,
    max_false_reject: float | None = None,
    standard: str | None = None,
    high_risk: Pairs = (),
) -> dict[str, object]:
    slices = {column: [v for c, v in high_risk if c == column] for column, _ in high_risk}
    keys = {
        "max_drop": max_drop,
        "max_flip": max_flip,
        "min_kappa": min_kappa,
        "max_false_accept": max_false_accept,
        "max_false_reject": max_false_reject,
        "standard": standard,
        "high_risk": slices or None,
    }
    return {key: value for key, value in keys.items() if value is not None}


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
_READING = [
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


def _read_options(
    columns: Pairs,
    where: Pairs,
    encoding: str,
    sheet: str | None,
    date_order: DateOrder | None,
    reversed: Sequence[str] = (),
    not_reversed: Sequence[str] = (),
) -> ReadOptions:
    from kijun.files.options import ReadOptions

    return ReadOptions(dict(columns), where, encoding, sheet, date_order, reversed, not_reversed)


reads = gathered("options", _read_options, *_READING)
reads_labels = gathered("options", _read_options, *_READING, *_POLARITY)
