"""`probe` and `improve`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from kijun.cli.options import (
    FILE,
    Open,
    allow_production,
    judge_option,
    reports,
    run_option,
    spends,
)

if TYPE_CHECKING:
    from kijun.render.report import Report


@click.command()
@run_option
@judge_option
@click.option(
    "--size", type=click.IntRange(1), default=100, show_default=True, help="Outputs to probe on."
)
@click.option(
    "--repeats",
    type=click.IntRange(2, 100),
    default=3,
    show_default=True,
    help="Ask this many times.",
)
@click.option(
    "--pairs", metavar="FILE", type=FILE, help="Your own variants: `output` beside `variant`."
)
@click.option("--against", metavar="NAME", help="Measure the change from this judge of pairs.")
@reports()
@spends
def probe(project: Open, **given: Any) -> Report:
    """Test each judge for repeatability and bias.

    Repeats, the order of a pair, an answer's length, format, politeness, confidence and name, and
    self-preference. Exits 0 accepted, 3 recalibrate, 4 too little evidence.
    """
    from kijun.verbs.probe import probe

    return probe(project(), **given)


@click.command()
@click.argument("judge")
@run_option
@click.option("--model", metavar="PROVIDER/NAME", help="Who writes. By default, the judge's model.")
@click.option(
    "--rounds", type=click.IntRange(1, 10), default=2, show_default=True, help="Proposals to try."
)
@allow_production
@reports()
@spends
def improve(project: Open, **given: Any) -> Report:
    """Propose a better rubric, and test it on held-out labels.

    The proposal goes to a new file. Nothing is overwritten, and the judge is not changed.
    """
    from kijun.verbs.improve import improve

    return improve(project(), **given)


COMMANDS = [probe, improve]
