"""`score` and `trace`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from kijun.cli.options import FILE, Open, in_project, judge_option, on_cluster, reports, spends
from kijun.cli.reading import reads

if TYPE_CHECKING:
    from kijun.render.report import Report


@click.command()
@click.argument("outputs", metavar="RUN_OR_FILE", type=FILE)
@judge_option
@click.option("--repeats", type=click.IntRange(1, 100), default=1, help="Ask this many times.")
@click.option("--fresh", is_flag=True, help="Score anew, even what has been scored.")
@click.option("--retry-unanswered", is_flag=True, help="Ask again where there was no verdict.")
@click.option("--batch", is_flag=True, help="Use the provider's batch API: cheaper, but slow.")
@on_cluster
@reads
@reports()
@spends
def score(project: Open, **given: Any) -> Report:
    """Run the checks and judges on stored outputs.

    Run again, it resumes, or reprints with no call. Exits 1 if a blocking check fails.
    """
    from kijun.verbs.score import score

    return score(project(), **given)


@click.command()
@click.argument("run")
@click.argument("id")
@reports()
@in_project
def trace(**given: Any) -> Report:
    """Show every rating of one output, and where each came from."""
    from kijun.verbs.trace import trace

    return trace(**given)


COMMANDS = [score, trace]
