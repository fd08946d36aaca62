"""`lock`, `gate`, `compare`, `rank` and `approve`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from kijun.cli.language import Command
from kijun.cli.options import (
    FILE,
    Open,
    acceptance_limits,
    allow_production,
    base_option,
    judge_option,
    limit_option,
    max_trials_option,
    reads,
    reports,
    run_option,
    sets_policy,
    spends,
    threshold_option,
)
from kijun.i18n import tr, tr_later

if TYPE_CHECKING:
    from kijun.files.options import ReadOptions
    from kijun.render.report import Report

_threshold = threshold_option(
    tr_later("Scores of this or more pass, whatever kijun.toml says. May repeat.")
)
_bundle = click.option(
    "--bundle",
    type=click.Path(dir_okay=False),
    help=tr_later("Save the evidence here, for people to review and for --replay."),
)


@click.command(
    cls=Command,
    help=tr_later(
        "Accept the gating judges; write anchors, baseline and kijun.lock.\n\n"
        "Exits 0 accepted, 3 recalibrate, 4 need_labels. Only the first writes anything."
    ),
)
@click.option(
    "--baseline",
    metavar="RUN_OR_FILE",
    type=FILE,
    help=tr_later("What the released system said. By default, the locked baseline stays."),
)
@click.option(
    "--system",
    metavar="NAME",
    help=tr_later(
        "Add trials to the baseline with [systems.NAME]. Without --baseline, that is the "
        "candidate which the gate last generated."
    ),
)
@click.option(
    "--cases",
    metavar="FILE",
    type=FILE,
    help=tr_later("Generate the whole baseline from these cases, with --system."),
)
@click.option(
    "--trials",
    type=click.IntRange(1),
    metavar="N",
    help=tr_later("The trials of each case to have. By default, as many as the suite needs."),
)
@click.option(
    "--reason",
    help=tr_later(
        "Why the gate is loosened, an anchor altered, or a baseline that did not pass promoted. "
        "It also resets the best level to this baseline's."
    ),
)
@click.option(
    "--provisional",
    is_flag=True,
    help=tr_later(
        "Lock with no labels: checks gate, and judges are frozen and shown, but not accepted."
    ),
)
@click.option(
    "--keep-judges",
    is_flag=True,
    help=tr_later("Only move the baseline. Makes no call without --system."),
)
@click.option(
    "--bundle",
    type=click.Path(dir_okay=False),
    help=tr_later("The evidence that the new baseline passed a gate on another machine."),
)
@click.option(
    "--drop-anchor",
    "drop_anchors",
    multiple=True,
    metavar="ID",
    help=tr_later("Retire it, or keep it out. May repeat."),
)
@allow_production
@click.option(
    "--allow-personal",
    metavar="CODE",
    help=tr_later("Confirm that the values which looked like personal data are public."),
)
@run_option
@judge_option
@reads
@reports()
@spends
def lock(
    project: Open,
    baseline: str | None,
    system: str | None,
    cases: str | None,
    trials: int | None,
    reason: str | None,
    provisional: bool,
    keep_judges: bool,
    bundle: str | None,
    drop_anchors: Sequence[str],
    allow_production: str | None,
    allow_personal: str | None,
    runs: Sequence[str],
    judges: Sequence[str],
    options: ReadOptions,
) -> Report:
    from kijun.features.lock.command import lock

    return lock(
        project(),
        baseline,
        system=system,
        cases=cases,
        trials=trials,
        reason=reason,
        keep_judges=keep_judges,
        provisional=provisional,
        bundle=bundle,
        drop_anchors=drop_anchors,
        allow_production=allow_production,
        allow_personal=allow_personal,
        runs=runs,
        judges=judges,
        options=options,
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Decide on a release.\n\nExits 0 pass, 1 block, 3 investigate_judge, 4 human_review."
    ),
)
@click.argument("candidate", metavar="[RUN_OR_FILE]", type=FILE, required=False)
@click.option(
    "--system",
    metavar="NAME",
    help=tr_later(
        "Generate the candidate with [systems.NAME], and add trials until it is decided."
    ),
)
@click.option(
    "--cases",
    metavar="FILE",
    type=FILE,
    help=tr_later("The cases to put to the system. By default, the baseline's."),
)
@max_trials_option
@_bundle
@base_option(required=False)
@click.option(
    "--replay",
    type=click.Path(dir_okay=False),
    metavar="BUNDLE",
    help=tr_later("Decide again from saved evidence and people's rulings. Makes no call."),
)
@reads
@reports("junit")
@spends
def gate(
    project: Open,
    candidate: str | None,
    system: str | None,
    cases: str | None,
    max_trials: int | None,
    bundle: str | None,
    base: str | None,
    replay: str | None,
    options: ReadOptions,
) -> Report:
    if replay and (candidate or system or cases or max_trials or bundle or base):
        raise click.UsageError(
            tr("--replay takes everything from its bundle, so give nothing else.")
        )
    if replay:
        from kijun.features.gate.review import replay as decide_again

        return decide_again(replay)
    if candidate is None and system is None:
        raise click.UsageError(
            tr("Name the candidate's run or file, or give --system NAME or --replay BUNDLE.")
        )
    from kijun.features.gate.command import gate

    return gate(
        project(),
        candidate,
        system=system,
        cases=cases,
        max_trials=max_trials,
        bundle=bundle,
        base=base,
        options=options,
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Is the difference between two rated runs beyond noise?\n\n"
        "Needs no lock, and exits as `gate` does."
    ),
)
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@judge_option
@_threshold
@sets_policy(
    limit_option("--max-drop", tr_later("The drop to rule out (0.05).")),
    limit_option("--max-flip", tr_later("How often repeats may differ (0.05).")),
    acceptance_limits,
)
@_bundle
@reads
@reports("junit")
@spends
def compare(
    project: Open,
    old: str,
    new: str,
    judges: Sequence[str],
    threshold: dict[str, float],
    policy: dict[str, object],
    bundle: str | None,
    options: ReadOptions,
) -> Report:
    from kijun.features.gate.compare import compare

    return compare(
        project(),
        old,
        new,
        judges=judges,
        threshold=threshold,
        policy=policy,
        bundle=bundle,
        options=options,
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Rank models or prompts on the same cases, and name the cheapest good one.\n\n"
        "Each run is a system, or is split by its `system` column. Latency and cost are read "
        "from the columns `latency_ms` and `cost`."
    ),
)
@click.argument("runs", metavar="RUN_OR_FILE...", nargs=-1, required=True, type=FILE)
@judge_option
@_threshold
@limit_option("--max-drop", tr_later("How far below the best a system may be (0.05)."))
@reads
@reports()
@spends
def rank(
    project: Open,
    runs: Sequence[str],
    judges: Sequence[str],
    threshold: dict[str, float],
    max_drop: float | None,
    options: ReadOptions,
) -> Report:
    from kijun.features.rank.command import rank

    return rank(
        project(), *runs, judges=judges, threshold=threshold, max_drop=max_drop, options=options
    )


@click.command(
    cls=Command,
    help=tr_later(
        "Pass, or reject, the exact candidate that a gate held for review.\n\n"
        "The decision goes to evals/reviews.jsonl. It never overrides a check or a block."
    ),
)
@click.argument("bundle", type=click.Path(dir_okay=False))
@click.option("--name", required=True, help=tr_later("Who decides."))
@click.option("--reason", required=True, help=tr_later("Why. Reports quote it."))
@click.option("--reject", is_flag=True, help=tr_later("Block the candidate instead."))
@reports()
def approve(bundle: str, name: str, reason: str, reject: bool) -> Report:
    from kijun.features.gate.review import approve

    return approve(bundle, name=name, reason=reason, reject=reject)
