"""`ci gate` and `ci promote`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kijun.cli.language import Command, Group
from kijun.cli.options import (
    FILE,
    Open,
    base_option,
    max_trials_option,
    reports,
    spends,
    with_options,
)
from kijun.i18n import tr_later

if TYPE_CHECKING:
    from kijun.features.gate import Decision
    from kijun.render.report import Report

_between_jobs = with_options(
    click.option(
        "--keep",
        type=click.Path(file_okay=False, path_type=Path),
        default=".kijun/ci",
        metavar="DIR",
        help=tr_later("The folder of evidence that one job leaves for the next (.kijun/ci)."),
    ),
    click.option(
        "--github",
        metavar="NAME",
        help=tr_later("In GitHub Actions, the name of this gate's comment and artifact."),
    ),
)


@click.group(cls=Group, help=tr_later("Gate each branch in CI, and promote what is merged."))
def ci() -> None:
    pass


@ci.command(
    cls=Command,
    help=tr_later(
        "Gate a branch, going on from its last evidence.\n\n"
        "While only the reviews have changed, it replays that evidence. Exits as `gate` does."
    ),
)
@base_option(required=True)
@click.option(
    "--system", metavar="NAME", help=tr_later("The system to run. By default, the only one.")
)
@click.option(
    "--cases",
    metavar="FILE",
    type=FILE,
    help=tr_later("By default evals/cases.jsonl, or else the baseline's cases."),
)
@max_trials_option
@_between_jobs
@reports("junit")
@spends
def gate(
    project: Open,
    base: str,
    system: str | None,
    cases: str | None,
    max_trials: int | None,
    keep: Path,
    github: str | None,
) -> Report:
    from kijun.features.ci.command import ci_gate
    from kijun.features.ci.github import GitHubJob

    def run() -> Decision:
        return ci_gate(
            project(), base, system=system, cases=cases, max_trials=max_trials, keep=keep
        )

    return GitHubJob(github, keep).gate(run) if github else run()


@ci.command(cls=Command, help=tr_later("After a merge, make the gated candidate the baseline."))
@_between_jobs
@reports()
@spends
def promote(project: Open, keep: Path, github: str | None) -> Report:
    from kijun.features.ci.command import ci_promote
    from kijun.features.ci.github import GitHubJob

    def run() -> Report:
        return ci_promote(project(), keep=keep)

    return GitHubJob(github, keep).promote(run) if github else run()
