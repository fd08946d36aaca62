"""`lock`, `gate`, `compare` and `approve`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from kijun.cli.judges import LIMITS, limit_options, thresholds
from kijun.cli.options import (
    FILE,
    Open,
    allow_production,
    judge_option,
    reads,
    reports,
    run_option,
    spends,
)

if TYPE_CHECKING:
    from kijun.render.report import Report

_COMPARE_LIMITS = {
    "max_drop": "The drop to rule out (0.05).",
    "max_flip": "How often repeats may differ (0.05).",
    **LIMITS,
}
_bundle = click.option(
    "--bundle",
    type=click.Path(dir_okay=False),
    help="Save the evidence here, for people to review and for --replay.",
)


@click.command()
@click.option(
    "--baseline",
    required=True,
    metavar="RUN_OR_FILE",
    type=FILE,
    help="What the released system said.",
)
@click.option(
    "--reason",
    help="Why the gate is loosened, an anchor altered, or a baseline that did not pass promoted. "
    "It also resets the best level to this baseline's.",
)
@click.option("--keep-judges", is_flag=True, help="Only move the baseline. Makes no call.")
@click.option(
    "--bundle",
    type=click.Path(dir_okay=False),
    help="The evidence that the new baseline passed a gate on another machine.",
)
@click.option(
    "--drop-anchor",
    "drop_anchors",
    multiple=True,
    metavar="ID",
    help="Retire it, or keep it out. May repeat.",
)
@allow_production
@run_option
@judge_option
@reads
@reports()
@spends
def lock(project: Open, **given: Any) -> Report:
    """Accept the gating judges; write anchors, baseline and kijun.lock.

    Exits 0 accepted, 3 recalibrate, 4 need_labels. Only the first writes anything.
    """
    from kijun.features.lock.command import lock

    return lock(project(), **given)


@click.command()
@click.argument("candidate", metavar="[RUN_OR_FILE]", type=FILE, required=False)
@_bundle
@click.option("--base", metavar="REF", help="Take the lock, anchors and policy from this git ref.")
@click.option(
    "--replay",
    type=click.Path(dir_okay=False),
    metavar="BUNDLE",
    help="Decide again from saved evidence and people's rulings. Makes no call.",
)
@reads
@reports("junit")
@spends
def gate(project: Open, candidate: str | None, replay: str | None, **given: Any) -> Report:
    """Decide on a release.

    Exits 0 pass, 1 block, 3 investigate_judge, 4 human_review.
    """
    if replay and (candidate or given["bundle"] or given["base"]):
        raise click.UsageError("--replay takes everything from its bundle, so give nothing else.")
    if replay:
        from kijun.features.gate.review import replay as decide_again

        return decide_again(replay)
    if candidate is None:
        raise click.UsageError("Name the candidate's run or file, or give --replay BUNDLE.")
    from kijun.features.gate.command import gate

    return gate(project(), candidate, **given)


@click.command()
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@judge_option
@click.option(
    "--threshold",
    multiple=True,
    callback=thresholds,
    metavar="[JUDGE=]X",
    help="Scores of this or more pass, whatever kijun.toml says. May repeat.",
)
@limit_options(_COMPARE_LIMITS)
@_bundle
@reads
@reports("junit")
@spends
def compare(project: Open, **given: Any) -> Report:
    """Is the difference between two rated runs beyond noise?

    Needs no lock, and exits as `gate` does.
    """
    from kijun.features.gate.compare import compare

    limits = {key: given.pop(key) for key in _COMPARE_LIMITS}
    policy = {key: limit for key, limit in limits.items() if limit is not None}
    return compare(project(), policy=policy, **given)


@click.command()
@click.argument("bundle", type=click.Path(dir_okay=False))
@click.option("--name", required=True, help="Who decides.")
@click.option("--reason", required=True, help="Why. Reports quote it.")
@click.option("--reject", is_flag=True, help="Block the candidate instead.")
@reports()
def approve(**given: Any) -> Report:
    """Pass, or reject, the exact candidate that a gate held for review.

    The decision goes to evals/reviews.jsonl. It never overrides a check or a block.
    """
    from kijun.features.gate.review import approve

    return approve(**given)
