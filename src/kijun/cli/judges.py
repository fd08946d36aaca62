"""The commands that test a judge: `calibrate`, `choose`, `probe` and `improve`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from kijun.cli.language import Command
from kijun.cli.options import (
    FILE,
    Open,
    Pairs,
    acceptance_limits,
    allow_production,
    gathered,
    judge_option,
    pairs,
    reads_labels,
    reports,
    run_option,
    sets_policy,
    spends,
    threshold_option,
    with_options,
)
from kijun.i18n import tr, tr_later

if TYPE_CHECKING:
    from kijun.files.options import ReadOptions
    from kijun.render.report import Report


class _TableOptions(NamedTuple):
    """The options that `calibrate` and `choose` both take only with a TABLE."""

    human: Sequence[str]
    cases: str | None
    scale: str | None
    pass_from: str | None
    tries: int | None

    def keywords(self) -> dict[str, Any]:
        """As the functions of those commands take them."""
        scale = None if self.scale is None else self.scale.split(",")
        return self._asdict() | {"scale": scale, "tries": self.tries or 1}


_judges_option = click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="NAME",
    help=tr_later("Only this judge; or, in a TABLE, a judge's column. May repeat."),
)
_policy_options = sets_policy(
    click.option(
        "--standard",
        type=click.Choice(["limits", "person"]),
        help=tr_later("Hold the judge to the next three limits, or to a second person."),
    ),
    acceptance_limits,
    click.option(
        "--high-risk",
        multiple=True,
        callback=pairs,
        metavar="COL=VALUE",
        help=tr_later("Hold these rows to the limits on their own. May repeat."),
    ),
)
_table_options = gathered(
    "for_table",
    _TableOptions,
    click.option(
        "--human", multiple=True, metavar="COL", help=tr_later("People's labels. May repeat.")
    ),
    click.option(
        "--case", "cases", metavar="COL", help=tr_later("Rows that share it are not independent.")
    ),
    click.option("--scale", metavar="A,B,...", help=tr_later("The labels, from worst to best.")),
    click.option("--pass-from", metavar="LABEL", help=tr_later("The worst label that passes.")),
    click.option(
        "--tries",
        type=click.IntRange(1),
        metavar="N",
        help=tr_later("How many judges you have tried on these labels, with this one."),
    ),
)
_for_one_judge = with_options(
    click.option(
        "--slice",
        "slices",
        multiple=True,
        metavar="COL",
        help=tr_later("Errors by this column. May repeat."),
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
        "to --not-reversed are for a TABLE. In a project, those from --standard to --high-risk "
        "are a what-if.\n\n"
        "Exits 0 if accepted, 3 to recalibrate, and 4 if more labels are needed."
    ),
)
@click.argument("table", type=FILE, required=False)
@_judges_option
@threshold_option(tr_later("Recorded scores of this or more pass. May repeat."))
@run_option
@click.option(
    "--fresh", is_flag=True, help=tr_later("Ask live judges anew, even what they have rated.")
)
@_policy_options
@_table_options
@_for_one_judge
@reads_labels
@reports()
@spends
def calibrate(
    project: Open,
    table: str | None,
    judges: Sequence[str],
    threshold: dict[str, float],
    runs: Sequence[str],
    fresh: bool,
    policy: dict[str, object],
    for_table: _TableOptions,
    slices: Sequence[str],
    costs: Pairs,
    options: ReadOptions,
) -> Report:
    if table is None:
        if any((*for_table, slices, costs, options.where, options.columns)):
            raise click.UsageError(
                tr(
                    "Those options need a TABLE, as in: kijun calibrate labels.csv --human human "
                    "--judge judge. A project sets its scales, slices and limits in kijun.toml."
                )
            )
        from kijun.features.calibrate.command import calibrate

        return calibrate(
            project(), runs=runs, judges=judges, threshold=threshold, fresh=fresh, policy=policy
        )
    if runs or fresh:
        raise click.UsageError(tr("--run and --fresh are for a project. Leave out the TABLE."))
    if not (judges and for_table.human):
        raise click.UsageError(
            tr(
                "Name the columns of the TABLE with --human COL and --judge COL. For a stored run, "
                "write: kijun calibrate --run {table}",
                table=table,
            )
        )
    from kijun.features.calibrate.table import calibrate_table

    return calibrate_table(
        table,
        judge=judges,
        slices=slices,
        threshold=threshold,
        policy=policy,
        costs={kind: click.FLOAT(cost) for kind, cost in costs},
        options=options,
        **for_table.keywords(),
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Find the cheapest judge that is good enough.\n\n"
        "It compares the judges of one criterion, or the columns of a TABLE, on a third of the "
        "labels. It tunes thresholds and tries panels of three. The other labels then test its "
        "one choice. The options from --human to --not-reversed are for a TABLE.\n\n"
        "Exits 0 if accepted, 3 to recalibrate, and 4 if more labels are needed."
    ),
)
@click.argument("table", type=FILE, required=False)
@_judges_option
@click.option("--criterion", metavar="NAME", help=tr_later("Compare the judges of this criterion."))
@click.option(
    "--price",
    "prices",
    multiple=True,
    callback=pairs,
    metavar="JUDGE=X",
    help=tr_later("The cost of one verdict, in any one unit. May repeat."),
)
@threshold_option(tr_later("Cut scores here, and do not tune it. May repeat."))
@run_option
@_policy_options
@_table_options
@reads_labels
@reports()
@spends
def choose(
    project: Open,
    table: str | None,
    judges: Sequence[str],
    criterion: str | None,
    prices: Pairs,
    threshold: dict[str, float],
    runs: Sequence[str],
    policy: dict[str, object],
    for_table: _TableOptions,
    options: ReadOptions,
) -> Report:
    priced = {name: click.FLOAT(price) for name, price in prices}
    if table is None and not any((*for_table, options.where, options.columns)):
        from kijun.features.choose.command import choose as in_project

        return in_project(
            project(),
            criterion=criterion,
            runs=runs,
            judges=judges,
            prices=priced,
            threshold=threshold,
            policy=policy,
        )
    if not (table and judges and for_table.human) or runs or criterion:
        raise click.UsageError(
            tr(
                "Give a TABLE with its columns, as in: kijun choose labels.csv --human human "
                "--judge a --judge b. Or give no TABLE and none of its options, to choose in a "
                "project, where --run and --criterion apply."
            )
        )
    from kijun.features.choose.table import choose as in_table

    return in_table(
        table,
        judge=judges,
        prices=priced,
        threshold=threshold,
        policy=policy,
        options=options,
        **for_table.keywords(),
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
def probe(
    project: Open,
    runs: Sequence[str],
    judges: Sequence[str],
    size: int,
    repeats: int,
    pairs: str | None,
    against: str | None,
) -> Report:
    from kijun.features.probe.command import probe

    return probe(
        project(),
        runs=runs,
        judges=judges,
        size=size,
        repeats=repeats,
        pairs=pairs,
        against=against,
    )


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
def improve(
    project: Open,
    judge: str,
    runs: Sequence[str],
    model: str | None,
    rounds: int,
    allow_production: str | None,
) -> Report:
    from kijun.features.improve.command import improve

    return improve(
        project(), judge, runs=runs, model=model, rounds=rounds, allow_production=allow_production
    )
