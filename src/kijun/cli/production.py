"""`monitor` and `estimate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from kijun.cli.language import Command
from kijun.cli.options import FILE, Open, judge_option, on_cluster, reads, reports, spends
from kijun.i18n import tr_later

if TYPE_CHECKING:
    from kijun.files.options import ReadOptions
    from kijun.render.report import Report


@click.command(
    cls=Command,
    help=tr_later(
        "Take in one period of production traffic, and say what moved.\n\n"
        "TRAFFIC is a table, another tool's export, a stored run, `langfuse:` or "
        "`phoenix:PROJECT`.\n\n"
        "Exits 0 for noise, 1 for the system, 3 for the judge or both, and 4 for traffic or "
        "undetermined."
    ),
)
@click.argument("traffic", type=FILE)
@click.option(
    "--at",
    metavar="DATE",
    help=tr_later(
        "The period. By default the day of the rows' time, or else today; from a server, the last "
        "whole day."
    ),
)
@click.option(
    "--product-version", metavar="TEXT", help=tr_later("What was serving, to mark on the chart.")
)
@click.option(
    "--accept", is_flag=True, help=tr_later("Take this period's level and mix as the new normal.")
)
@click.option(
    "--write-back", is_flag=True, help=tr_later("Post the verdicts onto the server's traces.")
)
@on_cluster
@reads
@reports()
@spends
def monitor(
    project: Open,
    traffic: str,
    at: str | None,
    product_version: str | None,
    accept: bool,
    write_back: bool,
    options: ReadOptions,
) -> Report:
    from kijun.features.monitor.command import monitor

    return monitor(
        project(),
        traffic,
        at=at,
        product_version=product_version,
        accept=accept,
        write_back=write_back,
        options=options,
    )


@click.command(
    cls=Command,
    help=tr_later(
        "The pass rate that people would give, from few labels.\n\n"
        "Only random labels count. Without any, it draws a sample to label and exits 4."
    ),
)
@click.argument("run")
@judge_option
@click.option(
    "--labels",
    type=click.IntRange(1),
    metavar="N",
    help=tr_later("Draw outputs to label until the random sample holds N. With no sample, 100."),
)
@reports()
@spends
def estimate(project: Open, run: str, judges: Sequence[str], labels: int | None) -> Report:
    from kijun.features.estimate.command import estimate

    return estimate(project(), run, judges=judges, labels=labels)
