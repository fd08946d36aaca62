"""Where work runs: in this process, or on the workers of a Dask cluster.

An opener prepares one kind of call, by loading a function or connecting to a model. It is a
`partial` of a module's function, so that each worker can be sent it and open it once.

The command keeps the store, the budget and the count of calls in flight, so all three mean what
they do without a cluster. Workers hold no state that a run depends on.
"""

import asyncio
import logging
import pickle
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, TypeVar
from uuid import uuid4

from kijun.core.runner.concurrency import Loop, run_jobs
from kijun.core.runner.functions import Threads
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.calls import Budget

Item = TypeVar("Item")
Result = TypeVar("Result")
Call = Callable[[Item], Awaitable[Result]]
Opener = Callable[[], AbstractAsyncContextManager[Call[Item, Result]]]

CONNECT_WITHIN = 10  # seconds
TRIES = 3  # a call during which this many workers die is what kills them
_IN_FLIGHT = 256  # items at a time: enough for as many workers

log = logging.getLogger("kijun")
_dasks_log = logging.getLogger("distributed.client")


def placed(
    opener: Opener[Item, Result], cluster: str | None, budget: Budget
) -> AbstractAsyncContextManager[Call[Item, Result]]:
    """Open a call here, or on the workers of `cluster`.

    The caller counts its calls. A limited `budget` also pays for those that a dead worker lost.
    """
    if cluster is None:
        return opener()
    if not find_spec("distributed"):
        raise KijunError(tr("--cluster needs Dask."), tr("Install Kijun with the `cluster` extra."))
    return on_workers(opener, cluster, budget)


def spread(
    cluster: str, build: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
) -> list[Result]:
    """`map(build(), items)` in any order, for work that costs no calls. Each worker builds once."""
    results: list[Result] = []

    async def run() -> None:
        async with placed(partial(_in_a_thread, build), cluster, Budget()) as call:
            await run_jobs(items, call, results.extend, _IN_FLIGHT)

    with Loop() as loop:
        loop.wait(run())
    return results


@asynccontextmanager
async def _in_a_thread(
    build: Callable[[], Callable[[Item], Result]],
) -> AsyncIterator[Call[Item, Result]]:
    """Do the work in one thread, and not in the one that keeps the worker alive."""
    thread = Threads("spread")
    work = await thread.run(build)
    yield lambda item: thread.run(partial(work, item))


@asynccontextmanager
async def on_workers(
    opener: Opener[Item, Result], address: str, budget: Budget
) -> AsyncIterator[Call[Item, Result]]:
    """Connect to the scheduler at `address`, and give a call that runs on its workers."""
    client, session = await _connect(address), uuid4().hex
    try:
        await _require_same_kijun(client)
        yield partial(_call, client, session, pickle.dumps(opener), budget)
    finally:
        # Leaving a dead scheduler logs a traceback, which would bury our own message.
        was_disabled, _dasks_log.disabled = _dasks_log.disabled, True
        with suppress(OSError, RuntimeError):  # the cluster may be what failed
            async with asyncio.timeout(CONNECT_WITHIN):
                await client.run(_close, session, on_error="ignore")
        await client.close()
        _dasks_log.disabled = was_disabled


async def _connect(address: str) -> Any:
    from distributed import Client

    client = Client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_WITHIN)
    try:
        return await client
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        await client.close()
        raise KijunError(
            tr("The cluster at {address} cannot be reached: {error}", address=address, error=error),
            tr("Start `dask scheduler`, and give --cluster the address that it prints."),
        ) from None


async def _require_same_kijun(client: Any) -> None:
    if not await client.nthreads():
        log.warning(tr("The cluster has no worker yet. Waiting for one."))
        await client.wait_for_workers(1)
    for worker, theirs in (await client.run(version, "kijun", on_error="return")).items():
        if theirs != version("kijun") and not isinstance(theirs, OSError):
            raise KijunError(
                tr(
                    "The worker at {worker} does not have Kijun {version}.",
                    worker=worker,
                    version=version("kijun"),
                ),
                tr("Install the same version on every worker."),
            )


async def _call(client: Any, session: str, opener: bytes, budget: Budget, item: Any) -> Any:
    from distributed import Event, KilledWorker
    from distributed.client import FutureCancelledError

    # As bytes, users' data is neither searched for Dask's own syntax nor shown in its logs.
    packed = pickle.dumps(item)
    for tried in range(TRIES):
        if tried:
            budget.spend()
        key = f"kijun-{uuid4().hex}"
        # Dask restarts a dead worker's tasks unasked, which could overspend. A mark on the
        # scheduler prevents that, but adds half to a task's cost, so only a limit pays for one.
        mark = None if budget.limit is None else f"{key}/begun"
        try:
            outcome = await client.submit(_serve, session, opener, mark, packed, key=key)
            if mark:
                await Event(mark, client).clear()
        except KilledWorker:
            break
        except (FutureCancelledError, OSError) as error:
            problem = tr("The cluster stopped answering: {error}", error=error)
            raise KijunError(
                problem, tr("Restart its scheduler. Then run the same command again: it resumes.")
            ) from None
        if outcome is not None:
            result, error_there = pickle.loads(outcome)
            if error_there:
                raise error_there
            return result
    raise KijunError(
        tr("One worker after another died during the same call."),
        tr(
            "See the workers' logs: they may be short of memory. Then run the same "
            "command again: it resumes."
        ),
    )


# The rest runs on the workers.

_sessions: dict[str, tuple[AsyncExitStack, asyncio.Task[Call[Any, Any]]]] = {}


async def _serve(session: str, opener: bytes, mark: str | None, item: bytes) -> bytes | None:
    """Make one call. Return None if `mark` shows that a worker, now dead, had begun it."""
    from distributed import Event

    if mark and await Event(mark).is_set():
        return None
    try:
        if session not in _sessions:
            stack = AsyncExitStack()
            opening = stack.enter_async_context(pickle.loads(opener)())
            _sessions[session] = stack, asyncio.create_task(opening)
        call = await _sessions[session][1]
        if mark:
            await Event(mark).set()
        return pickle.dumps((await call(pickle.loads(item)), None))
    except KijunError as error:
        return pickle.dumps((None, error))


async def _close(session: str) -> None:
    if session in _sessions:
        await _sessions.pop(session)[0].aclose()
