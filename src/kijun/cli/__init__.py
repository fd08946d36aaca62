"""The command line: parse input, call one verb, show its report.

Each command imports its verb only when it runs, which keeps `--help` quick.
"""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from kijun.cli import data, judges, production, releases, scoring, upkeep
from kijun.errors import KijunError

BAD_INPUT = 2
INTERRUPTED = 130


class _InOrder(click.Group):
    """Lists commands in the order in which a project needs them."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kijun")
def kijun() -> None:
    """Measure your LLM judge against people, lock it, and gate releases on it.

    Start with `kijun demo`.
    """


for _command in (
    *(data.demo, data.init, data.add, data.sheet),
    *(scoring.generate, scoring.score, scoring.trace),
    *(judges.calibrate, judges.probe, judges.improve),
    *(releases.lock, releases.gate, releases.compare, releases.approve),
    *(production.monitor, production.estimate),
    *(upkeep.serve, upkeep.token, upkeep.db, upkeep.schema),
):
    kijun.add_command(_command)


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Exit codes 0 and 1 are decisions, so nothing that goes wrong may leave with either."""
    if args is None:  # the process is ours: collecting among imports took a quarter of its start
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        sys.exit(kijun.main(args, "kijun", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Interrupted. What was stored is safe; the same command resumes.", err=True)
        sys.exit(INTERRUPTED)
    except KijunError as error:
        click.echo(f"Error: {error}", err=True)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        click.echo(f"Error: {where}{error.strerror or error}.", err=True)
        click.echo("Check the path, its permissions and the free space, then try again.", err=True)
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a Rust library is no `Exception`
        if os.environ.get("KIJUN_DEBUG"):
            traceback.print_exc()
        click.echo(f"Error: Kijun crashed: {type(error).__name__}: {error}", err=True)
        click.echo("This is a bug. Set KIJUN_DEBUG=1 to see where, and please report it.", err=True)
    sys.exit(BAD_INPUT)
