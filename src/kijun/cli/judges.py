"""The commands that test a judge: `calibrate`, `probe` and `improve`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from kijun.cli.language import Command
from kijun.cli.options import (
    FILE,
    Callback,
    Open,
    allow_production,
    judge_option,
    pairs,
    reads_labels,
    reports,
    run_option,
    spends,
    with_options,
)
from kijun.i18n import tr, tr_later

if TYPE_CHECKING:
    from kijun.files.options import ReadOptions
    from kijun.render.report import Report

LIMITS = {
    "min_kappa": tr_later("The least kappa to accept (0.6)."),
    "max_false_accept": tr_later("The share of failures that may pass (0.2)."),
    "max_false_reject": tr_later("The share of passes that may fail (0.2)."),
}


def limit_options(limits: dict[str, str]) -> Callable[[Callback], Callback]:
    """An option for each of these keys of a policy, with its help."""
    return with_options(
        *(
            click.option(f"--{key.replace('_', '-')}", type=float, metavar="X", help=help)
            for key, help in limits.items()
        )
    )


def thresholds(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    named = [text.rpartition("=") for text in given]
    cuts = {judge: click.FLOAT(cut) for judge, _, cut in named}
    if len(cuts) < len(named):
        raise click.BadParameter(tr("Give one for all judges, or one for each, as in JUDGE=0.5."))
    return cuts


_for_a_table = with_options(
    click.option(
        "--human", multiple=True, metavar="COL", help=tr_later("People's labels. May repeat.")
    ),
    click.option(
        "--slice",
        "slices",
        multiple=True,
        metavar="COL",
        help=tr_later("Errors by this column. May repeat."),
    ),
    click.option(
        "--case", "cases", metavar="COL", help=tr_later("Rows that share it are not independent.")
    ),
    click.option("--scale", metavar="A,B,...", help=tr_later("The labels, from worst to best.")),
    click.option("--pass-from", metavar="LABEL", help=tr_later("The worst label that passes.")),
    limit_options(LIMITS),
    click.option(
        "--high-risk",
        multiple=True,
        callback=pairs,
        metavar="COL=VALUE",
        help=tr_later("Hold these rows to the limits on their own. May repeat."),
    ),
    click.option(
        "--cost",
        "costs",
        multiple=True,
        callback=pairs,
        metavar="KIND=X",
        help=tr_later(
            "Of a false_accept, a false_reject or a review, to choose where to cut scores."
        ),
    ),
)


@click.command(
    cls=Command,
    help=tr_later(
        "Measure each judge against people's labels.\n\n"
        "With no TABLE, it takes the project's judges and labels. A TABLE needs no project, "
        "key or database: name its columns with --human and --judge. The options from --human "
        "to --not-reversed are for a TABLE.\n\n"
        "Exits 0 if accepted, 3 to recalibrate, and 4 if more labels are needed."
    ),
)
@click.argument("table", type=FILE, required=False)
@click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="NAME",
    help=tr_later("Only this judge; or, in a TABLE, a judge's column. May repeat."),
)
@click.option(
    "--threshold",
    multiple=True,
    callback=thresholds,
    metavar="[JUDGE=]X",
    help=tr_later("Recorded scores of this or more pass. May repeat."),
)
@run_option
@click.option(
    "--fresh", is_flag=True, help=tr_later("Ask live judges anew, even what they have rated.")
)
@_for_a_table
@reads_labels
@reports()
@spends
def calibrate(
    project: Open,
    table: str | None,
    judges: tuple[str, ...],
    threshold: dict[str, float],
    runs: tuple[str, ...],
    fresh: bool,
    options: ReadOptions,
    **given: Any,
) -> Report:
    given = {key: value for key, value in given.items() if value not in (None, ())}
    if table is not None:
        if runs or fresh:
            raise click.UsageError(tr("--run and --fresh are for a project. Leave out the TABLE."))
        return _on_a_table(table, judges, threshold, options, given)
    if any(value != [] for value in given.values()) or options.where or options.columns:
        raise click.UsageError(
            tr(
                "Those options need a TABLE, as in: kijun calibrate labels.csv --human human "
                "--judge judge. A project sets its scales, slices and limits in kijun.toml."
            )
        )
    from kijun.features.calibrate.command import calibrate

    return calibrate(project(), runs=runs, judges=judges, threshold=threshold, fresh=fresh)


def _on_a_table(
    table: str,
    judges: tuple[str, ...],
    threshold: dict[str, float],
    options: ReadOptions,
    given: dict[str, Any],
) -> Report:
    from kijun.features.calibrate.table import calibrate_table

    if not (judges and "human" in given):
        raise click.UsageError(
            tr(
                "Name the columns of the TABLE with --human COL and --judge COL. For a stored run, "
                "write: kijun calibrate --run {table}",
                table=table,
            )
        )
    policy = {key: given.pop(key) for key in LIMITS if key in given}
    for column, value in given.pop("high_risk"):
        policy.setdefault("high_risk", {}).setdefault(column, []).append(value)
    if "scale" in given:
        given["scale"] = given["scale"].split(",")
    given["costs"] = dict(given["costs"])
    return calibrate_table(
        table, judge=judges, threshold=threshold, policy=policy, options=options, **given
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Test each judge for repeatability and bias.\n\n"
        "Repeats, the order of a pair, an answer's length, format, politeness, confidence and "
        "name, and self-preference. Exits 0 accepted, 3 recalibrate, 4 too little evidence."
    ),
)
@run_option
@judge_option
@click.option(
    "--size",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    help=tr_later("Outputs to probe on."),
)
@click.option(
    "--repeats",
    type=click.IntRange(2, 100),
    default=3,
    show_default=True,
    help=tr_later("Ask this many times."),
)
@click.option(
    "--pairs",
    metavar="FILE",
    type=FILE,
    help=tr_later("Your own variants: `output` beside `variant`."),
)
@click.option(
    "--against", metavar="NAME", help=tr_later("Measure the change from this judge of pairs.")
)
@reports()
@spends
def probe(project: Open, **given: Any) -> Report:
    from kijun.features.probe.command import probe

    return probe(project(), **given)


@click.command(
    cls=Command,
    help=tr_later(
        "Propose a better rubric, and test it on held-out labels.\n\n"
        "The proposal goes to a new file. Nothing is overwritten, and the judge is not "
        "changed."
    ),
)
@click.argument("judge")
@run_option
@click.option(
    "--model", metavar="PROVIDER/NAME", help=tr_later("Who writes. By default, the judge's model.")
)
@click.option(
    "--rounds",
    type=click.IntRange(1, 10),
    default=2,
    show_default=True,
    help=tr_later("Proposals to try."),
)
@allow_production
@reports()
@spends
def improve(project: Open, **given: Any) -> Report:
    from kijun.features.improve.command import improve

    return improve(project(), **given)
