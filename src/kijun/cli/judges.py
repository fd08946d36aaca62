"""The commands that test a judge: `calibrate`, `choose`, `probe` and `improve`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from kijun.cli.language import Command
from kijun.cli.options import (
    FILE,
    Callback,
    Open,
    Pairs,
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


def as_policy(limits: Mapping[str, float | None], high_risk: Pairs = ()) -> dict[str, object]:
    """The keys of [gate.NAME] that these options set."""
    policy: dict[str, object] = {key: limit for key, limit in limits.items() if limit is not None}
    if high_risk:
        policy["high_risk"] = {
            column: [value for named, value in high_risk if named == column]
            for column, _ in high_risk
        }
    return policy


def thresholds(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    """Read each `[JUDGE=]X`. The judge of a bare X is ""."""
    named = [text.rpartition("=") for text in given]
    cuts = {judge: click.FLOAT(cut) for judge, _, cut in named}
    if len(cuts) < len(named):
        raise click.BadParameter(tr("Give one for all judges, or one for each, as in JUDGE=0.5."))
    return cuts


_judges_option = click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="NAME",
    help=tr_later("Only this judge; or, in a TABLE, a judge's column. May repeat."),
)
_policy_options = with_options(
    click.option(
        "--standard",
        type=click.Choice(["limits", "person"]),
        help=tr_later("Hold the judge to the next three limits, or to a second person."),
    ),
    limit_options(LIMITS),
    click.option(
        "--high-risk",
        multiple=True,
        callback=pairs,
        metavar="COL=VALUE",
        help=tr_later("Hold these rows to the limits on their own. May repeat."),
    ),
)
_for_a_table = with_options(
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
@_policy_options
@_for_a_table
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
    human: Sequence[str],
    slices: Sequence[str],
    cases: str | None,
    scale: str | None,
    pass_from: str | None,
    tries: int | None,
    standard: str | None,
    high_risk: Pairs,
    costs: Pairs,
    options: ReadOptions,
    **limits: float | None,
) -> Report:
    policy = as_policy(limits, high_risk) | ({"standard": standard} if standard else {})
    if table is None:
        for_a_table = (human, slices, cases, scale, pass_from, tries, costs)
        if any(for_a_table) or options.where or options.columns:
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
    if not (judges and human):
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
        human=human,
        judge=judges,
        slices=slices,
        cases=cases,
        threshold=threshold,
        scale=None if scale is None else scale.split(","),
        pass_from=pass_from,
        policy=policy,
        costs={kind: click.FLOAT(cost) for kind, cost in costs},
        tries=tries or 1,
        options=options,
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
@click.option(
    "--threshold",
    multiple=True,
    callback=thresholds,
    metavar="[JUDGE=]X",
    help=tr_later("Cut scores here, and do not tune it. May repeat."),
)
@run_option
@_policy_options
@_for_a_table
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
    human: Sequence[str],
    cases: str | None,
    scale: str | None,
    pass_from: str | None,
    tries: int | None,
    standard: str | None,
    high_risk: Pairs,
    options: ReadOptions,
    **limits: float | None,
) -> Report:
    policy = as_policy(limits, high_risk) | ({"standard": standard} if standard else {})
    priced = {name: click.FLOAT(price) for name, price in prices}
    for_a_table = any((human, cases, scale, pass_from, tries, options.where, options.columns))
    if table is None and not for_a_table:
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
    if not (table and judges and human) or runs or criterion:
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
        human=human,
        judge=judges,
        prices=priced,
        cases=cases,
        threshold=threshold,
        scale=None if scale is None else scale.split(","),
        pass_from=pass_from,
        policy=policy,
        tries=tries or 1,
        options=options,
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
