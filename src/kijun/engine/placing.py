"""Where work runs: in this process, or on the workers of a cluster.

An opener prepares one kind of call, by loading a function or connecting to a model. It is a
`partial` of a module's function, so that each worker can be sent it and open it once.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from importlib.util import find_spec
from typing import TypeVar

from kijun.engine.loop import Loop
from kijun.engine.pump import pump
from kijun.engine.threads import Threads
from kijun.errors import KijunError
from kijun.records.calls import Budget

Item = TypeVar("Item")
Result = TypeVar("Result")
Call = Callable[[Item], Awaitable[Result]]
Opener = Callable[[], AbstractAsyncContextManager[Call[Item, Result]]]

_SPREAD = 256  # items in flight: enough for as many workers


def placed(
    opener: Opener[Item, Result], cluster: str | None, budget: Budget
) -> AbstractAsyncContextManager[Call[Item, Result]]:
    """The caller counts its calls. A limited `budget` pays for those that a dead worker lost."""
    if cluster is None:
        return opener()
    if not find_spec("distributed"):
        raise KijunError("--cluster needs Dask.", "Install Kijun with the `cluster` extra.")
    from kijun.engine.cluster import on_workers

    return on_workers(opener, cluster, budget)


def spread(
    cluster: str, build: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
) -> list[Result]:
    """`map(build(), items)` in any order, for work that costs no calls. Each worker builds once."""
    results: list[Result] = []

    async def run() -> None:
        async with placed(partial(_in_a_thread, build), cluster, Budget()) as call:
            await pump(items, call, results.extend, _SPREAD)

    with Loop() as loop:
        loop.wait(run())
    return results


@asynccontextmanager
async def _in_a_thread(
    build: Callable[[], Callable[[Item], Result]],
) -> AsyncIterator[Call[Item, Result]]:
    """One thread, as when it runs here, and not the one that keeps the worker alive."""
    with Threads(1) as thread:
        work = await thread.run(build)
        yield lambda item: thread.run(partial(work, item))
