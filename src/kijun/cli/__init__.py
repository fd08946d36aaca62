"""The command line: parse input, call one feature, show its report.

Each command imports its feature only when it runs, which keeps `--help` quick.
"""

import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from kijun.cli import ci, data, judges, production, releases, scoring, upkeep
from kijun.cli.language import Group, chosen_language
from kijun.errors import KijunError
from kijun.i18n import in_language, tr, tr_later

BAD_INPUT = 2
INTERRUPTED = 130


@click.group(
    cls=Group,
    context_settings={"help_option_names": ["-h", "--help"]},
    help=tr_later(
        "Measure your LLM judge against people, lock it, and gate releases on it.\n\n"
        "Start with `kijun demo`."
    ),
)
@click.version_option(package_name="kijun", help=tr_later("Show the version and exit."))
def kijun() -> None:
    pass


# `--help` lists them in this order, in which a project needs them.
for _command in (
    *(data.demo, data.init, data.criteria, data.add, data.sheet),
    *(scoring.generate, scoring.score, scoring.export, scoring.trace),
    *(judges.calibrate, judges.choose, judges.probe, judges.improve),
    *(releases.lock, releases.gate, releases.compare, releases.rank, releases.approve, ci.ci),
    *(production.monitor, production.estimate),
    *(upkeep.serve, upkeep.token, upkeep.db, upkeep.schema),
):
    kijun.add_command(_command)


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run the command that `args`, or else this process's arguments, name, and exit."""
    if args is None:  # the process is ours
        _collect_garbage_seldom()
        # NumPy's idle threads would spin for 2**28 cycles, which is a fifth of a short command.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        _write_any_character()
    with in_language(chosen_language(sys.argv[1:] if args is None else args)):
        _run(args)


def _collect_garbage_seldom() -> None:
    """Imports make half a million objects and no garbage, so the first collection waits."""

    def from_now_on(*_: object) -> None:
        gc.callbacks.remove(from_now_on)  # Ctrl-C is lost if it comes during a callback
        gc.set_threshold(50_000)

    gc.set_threshold(700_000)
    gc.callbacks.append(from_now_on)
    atexit.register(gc.freeze)


def _write_any_character() -> None:
    """Files and pipes get UTF-8, not a Windows code page. A terminal escapes what it lacks."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _run(args: Sequence[str] | None) -> NoReturn:
    """Exit codes 0 and 1 are decisions, so nothing that goes wrong may leave with either."""
    try:
        sys.exit(kijun.main(args, "kijun", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo(tr("Interrupted. What was stored is safe; the same command resumes."), err=True)
        sys.exit(INTERRUPTED)
    except KijunError as error:
        _show_error(error.problem, error.fix)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _show_error(
            f"{where}{error.strerror or error}.",
            tr("Check the path, its permissions and the free space, then try again."),
        )
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a Rust library is no `Exception`
        if os.environ.get("KIJUN_DEBUG"):
            traceback.print_exc()
        _show_error(
            tr("Kijun crashed: {kind}: {error}", kind=type(error).__name__, error=error),
            tr("This is a bug. Set KIJUN_DEBUG=1 to see where, and please report it."),
        )
    sys.exit(BAD_INPUT)


def _show_error(problem: str, fix: str) -> None:
    click.echo(tr("Error: {message}", message=problem), err=True)
    click.echo(str(fix), err=True)
