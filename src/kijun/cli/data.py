"""The commands that start a project and bring data into it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from kijun.cli.language import Command, Group
from kijun.cli.options import (
    FILE,
    Pairs,
    allow_production,
    in_project,
    pairs,
    reads,
    reads_labels,
    reports,
    where_option,
    with_options,
)
from kijun.i18n import tr, tr_later

if TYPE_CHECKING:
    from kijun.core.workspace import Workspace
    from kijun.files.options import ReadOptions
    from kijun.render.report import Report


@click.command(
    cls=Command,
    help=tr_later(
        "Write a small example project, and run the whole story in it.\n\n"
        "It needs no key and no download. DIR is kijun-demo unless given. It must be new, "
        "empty or an earlier demo, which then starts afresh."
    ),
)
@click.argument("folder", metavar="[DIR]", default="kijun-demo", type=click.Path(path_type=Path))
@click.pass_context
def demo(context: click.Context, folder: Path) -> None:
    from kijun.demo.story import tell

    def command(words: Sequence[str]) -> Report:
        reports: list[Report] = []
        context.find_root().command.main(words, "kijun", standalone_mode=False, obj=reports.append)
        return reports[0]

    tell(folder, command)


_into_run = with_options(
    click.argument("source", metavar="FILE", type=FILE),
    click.option("--run", required=True, metavar="NAME", help=tr_later("The name of the run.")),
)
_criterion = click.option(
    "--criterion", metavar="NAME", help=tr_later("For rows that name no criterion.")
)
_product = click.option(
    "--product-version", metavar="TEXT", help=tr_later("What produced these outputs.")
)
_sample = click.option(
    "--sample",
    type=click.Choice(["curated", "random"]),
    default="curated",
    help=tr_later("Say random only if the labelled rows were drawn at random."),
)


@click.command(cls=Command, help=tr_later("Write a commented kijun.toml and a rubric to edit."))
@click.option(
    "--from",
    "source",
    metavar="FILE",
    type=FILE,
    help=tr_later("Propose a config from this file's columns."),
)
@click.option(
    "--criteria",
    multiple=True,
    metavar="NAMES",
    help=tr_later("Ready criteria to write, as in faithful,relevant. See kijun criteria."),
)
@click.option(
    "--github",
    "owner",
    metavar="OWNER",
    help=tr_later("Add a GitHub workflow to a project, with @OWNER as the gate's code owner."),
)
@reports()
@reads
def init(
    source: str | None, criteria: Sequence[str], owner: str | None, options: ReadOptions
) -> Report:
    if owner is not None:
        from kijun.core.workspace import Workspace
        from kijun.features.ci.setup import init_github

        if source or criteria:
            raise click.UsageError(tr("Start the project first, then give --github alone."))
        return init_github(Workspace.find(), owner)
    from kijun.features.ingest.init import init

    return init(source=source, criteria=criteria, options=options)


@click.command(cls=Command, help=tr_later("List the ready criteria that init can write."))
@reports()
def criteria() -> Report:
    from kijun.features.ingest.ready_criteria import criteria

    return criteria()


@click.group(
    cls=Group,
    help=tr_later(
        "Store outputs, labels, verdicts or another tool's export.\n\n"
        "FILE is CSV, TSV, xlsx, JSON, JSON Lines or Parquet, gzipped or not, or - for "
        "standard input."
    ),
)
def add() -> None:
    pass


@add.command(help=tr_later("Store outputs as a named, fixed run."))
@_into_run
@_product
@click.option(
    "--dataset-version", metavar="TEXT", help=tr_later("By default, a digest of the cases.")
)
@click.option(
    "--setting",
    "settings",
    multiple=True,
    callback=pairs,
    metavar="KEY=VALUE",
    help=tr_later("A generation setting to record, as in temperature=0. May repeat."),
)
@reports()
@reads
@in_project
def outputs(
    workspace: Workspace,
    source: str,
    run: str,
    product_version: str | None,
    dataset_version: str | None,
    settings: Pairs,
    options: ReadOptions,
) -> Report:
    from kijun.features.ingest.outputs import add_outputs

    return add_outputs(
        workspace,
        source,
        run,
        product_version=product_version,
        dataset_version=dataset_version,
        settings=dict(settings),
        options=options,
    )


@add.command(help=tr_later("Store people's labels for a run."))
@_into_run
@_sample
@click.option(
    "--rater",
    "raters",
    multiple=True,
    metavar="NAME",
    help=tr_later("Who gave the labels; or, repeated, the column of each rater."),
)
@_criterion
@click.option(
    "--rename",
    multiple=True,
    callback=pairs,
    metavar="THEIRS=YOURS",
    help=tr_later("File the labels of this criterion under yours. May repeat."),
)
@reports()
@reads_labels
@in_project
def labels(
    workspace: Workspace,
    source: str,
    run: str,
    sample: Literal["curated", "random"],
    raters: Sequence[str],
    criterion: str | None,
    rename: Pairs,
    options: ReadOptions,
) -> Report:
    from kijun.features.ingest.add import add_labels

    return add_labels(
        workspace,
        source,
        run,
        sample=sample,
        raters=raters,
        criterion=criterion,
        rename=dict(rename),
        options=options,
    )


@add.command(help=tr_later("Store verdicts that another tool's judge gave."))
@_into_run
@click.option(
    "--judge",
    "judges",
    multiple=True,
    metavar="NAME",
    help=tr_later("Who gave the verdicts; or, repeated, the column of each judge."),
)
@_criterion
@reports()
@reads_labels
@in_project
def verdicts(
    workspace: Workspace,
    source: str,
    run: str,
    judges: Sequence[str],
    criterion: str | None,
    options: ReadOptions,
) -> Report:
    from kijun.features.ingest.add import add_verdicts

    return add_verdicts(workspace, source, run, judges=judges, criterion=criterion, options=options)


@add.command(
    help=tr_later(
        "Store another tool's outputs, verdicts and labels.\n\n"
        "FILE is from promptfoo, Inspect, DeepEval, Ragas, MLflow, Langfuse, Label Studio or "
        "OpenTelemetry, or holds recorded API calls. Outside a project, this starts one."
    )
)
@_into_run
@_product
@_sample
@click.option("--criterion", metavar="NAME", help=tr_later("For graders that name no criterion."))
@click.option(
    "--rename",
    multiple=True,
    callback=pairs,
    metavar="THEIRS=YOURS",
    help=tr_later("File the tool's metric or scorer under your criterion. May repeat."),
)
@reports()
@reads_labels
def export(
    source: str,
    run: str,
    product_version: str | None,
    sample: Literal["curated", "random"],
    criterion: str | None,
    rename: Pairs,
    options: ReadOptions,
) -> Report:
    from kijun.core.workspace import Workspace
    from kijun.features.ingest.add import add_export
    from kijun.files.project import nearest_root

    return add_export(
        Workspace.find() if nearest_root(Path()) else None,
        source,
        run,
        product_version=product_version,
        sample=sample,
        criterion=criterion,
        rename=dict(rename),
        options=options,
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Write a blind spreadsheet of outputs for people to label.\n\n"
        "FILE ends in .xlsx or .csv, and is RUN-labels.xlsx by default. `add labels` reads it "
        "back."
    ),
)
@click.argument("run")
@click.argument("file", type=FILE, required=False)
@click.option("--size", default=100, show_default=True, help=tr_later("How many outputs."))
@click.option(
    "--criterion", metavar="NAME", help=tr_later("Which criterion, where there are several.")
)
@click.option(
    "--queue",
    type=click.Choice(["random", "informative", "production", "second"]),
    default="random",
    help=tr_later(
        "A random draw, what the judges are least sure of, what `monitor` flagged, or what "
        "one person has labelled."
    ),
)
@where_option
@click.option(
    "--show", multiple=True, metavar="COL", help=tr_later("Show this column too. May repeat.")
)
@click.option(
    "--again", is_flag=True, help=tr_later("Include labelled outputs, for a second opinion.")
)
@reports()
@in_project
def sheet(
    workspace: Workspace,
    run: str,
    file: str | None,
    size: int,
    criterion: str | None,
    queue: Literal["random", "informative", "production", "second"],
    where: Pairs,
    show: Sequence[str],
    again: bool,
) -> Report:
    from kijun.features.ingest.sheet import sheet

    return sheet(
        workspace,
        run,
        file,
        size=size,
        criterion=criterion,
        queue=queue,
        where=where,
        show=show,
        again=again,
    )


@add.command(help=tr_later("Grow evals/cases.jsonl from production's masked samples."))
@click.option(
    "--count",
    type=click.IntRange(1),
    default=50,
    metavar="N",
    help=tr_later("The most cases to add (50)."),
)
@allow_production
@reports()
@in_project
def cases(workspace: Workspace, count: int, allow_production: str | None) -> Report:
    from kijun.features.ingest.cases import add_cases

    return add_cases(workspace, count, allow_production=allow_production)
