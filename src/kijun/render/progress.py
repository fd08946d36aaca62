"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kijun.i18n import tr

Advance = Callable[[int], None]

LOG_EVERY = 10  # seconds


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Advance]:
    """Show progress inside this block. Call what it yields with each number of items done."""
    if not sys.stderr.isatty():
        yield _log(title, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task(escape(str(title)), total=total)
        yield lambda count: bar.advance(line, count)


def notice(sentence: str) -> None:
    """Say something beside the report, which is not part of it."""
    print(sentence, file=sys.stderr)


def _log(title: str, total: int | None) -> Advance:
    done, logged = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged
        done += count
        if time.monotonic() - logged >= LOG_EVERY:
            logged = time.monotonic()
            so_far = tr("{done:,} of {total:,}", done=done, total=total) if total else f"{done:,}"
            print(f"{title}: {so_far}", file=sys.stderr)

    return advance
