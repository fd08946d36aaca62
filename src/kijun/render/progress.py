"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kijun.i18n import tr

Advance = Callable[[int], None]

LOG_EVERY = 10  # seconds


@contextmanager
def progress(title: str, total: int | Callable[[], int] | None) -> Iterator[Advance]:
    """Show progress inside this block. Call what it yields with each number of items done.

    A `total` that grows is given as a function.
    """
    so_many: Callable[[], int | None] = total if callable(total) else lambda: total
    if not sys.stderr.isatty():
        yield _log(title, so_many)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task(escape(str(title)), total=so_many() or None)
        yield lambda count: bar.update(line, advance=count, total=so_many())


def notice(sentence: str) -> None:
    """Say something beside the report, which is not part of it."""
    print(sentence, file=sys.stderr)


def _log(title: str, so_many: Callable[[], int | None]) -> Advance:
    done, logged = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged
        done += count
        if time.monotonic() - logged >= LOG_EVERY:
            logged, total = time.monotonic(), so_many()
            so_far = tr("{done:,} of {total:,}", done=done, total=total) if total else f"{done:,}"
            print(f"{title}: {so_far}", file=sys.stderr)

    return advance
