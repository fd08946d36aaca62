"""`demo`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from kijun.render.report import Report


@click.command()
@click.argument("folder", metavar="[DIR]", default="kijun-demo", type=click.Path(path_type=Path))
@click.pass_context
def demo(context: click.Context, folder: Path) -> None:
    """Write a small example project, and run the whole story in it.

    It needs no key and no download. DIR is kijun-demo unless given. It must be new, empty or an
    earlier demo, which then starts afresh.
    """
    from kijun.demo.story import tell

    def command(words: Sequence[str]) -> Report:
        reports: list[Report] = []
        context.find_root().command.main(words, "kijun", standalone_mode=False, obj=reports.append)
        return reports[0]

    tell(folder, command)


COMMANDS = [demo]
