"""An event loop behind a synchronous API, and a fixed number of jobs kept in flight on it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable
from concurrent import futures
from contextlib import AsyncExitStack, suppress
from typing import Any, Self, TypeVar

from kijun.records.calls import BudgetSpent

T = TypeVar("T")
Job = TypeVar("Job")
Result = TypeVar("Result")

SAVE_EVERY = 0.05  # seconds
_WAKE_EVERY = 0.1  # seconds


class Loop:
    """An event loop in a thread of its own, so that it also works inside a notebook's loop."""

    def __init__(self) -> None:
        self._connections = AsyncExitStack()  # closed with the loop
        self._begun: set[asyncio.Future[Any]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        try:
            self.submit(self._close()).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self) -> Self:
        self._thread.start()
        return self

    def submit(self, work: Coroutine[Any, Any, T]) -> futures.Future[T]:
        """Start `work` on this loop, from any thread."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def begin(self, work: Coroutine[Any, Any, T]) -> futures.Future[T]:
        """Start `work`, which is cancelled before any connection closes if it is still running."""
        return self.submit(self._tracked(work))

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` on this loop, and return its result."""
        return _wait_for(self.begin(work))

    def call(self, function: Callable[[], None]) -> None:
        """Run `function` on this loop, where it may touch what the loop's work does."""

        async def work() -> None:
            function()

        self.wait(work())

    def cancel_all(self, within: float) -> None:
        """Cancel every task, and give them `within` seconds to tidy up."""
        futures.wait([self.submit(_cancel_others())], within)

    async def _tracked(self, work: Coroutine[Any, Any, T]) -> T:
        self._begun.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._begun.discard)
        return await task

    def _serve(self) -> None:
        """Run the loop, also past the two exceptions that stop it: they belong to its caller."""
        while True:
            with suppress(KeyboardInterrupt, SystemExit):
                return self._loop.run_forever()

    async def _close(self) -> None:
        """Cancel what Ctrl-C left running, which saves the answers that it holds."""
        await cancel(list(self._begun))
        await self._connections.aclose()
        await _cancel_others()


def result_of(outcome: futures.Future[T]) -> T:
    """Wait for work on a loop, and cancel it if Ctrl-C ends the wait."""
    try:
        return _wait_for(outcome)
    finally:
        outcome.cancel()


def first_done(outcomes: Collection[futures.Future[T]]) -> futures.Future[T]:
    while not any(outcome.done() for outcome in outcomes):
        # Ctrl-C does not always break a wait that has no end.
        futures.wait(outcomes, _WAKE_EVERY, futures.FIRST_COMPLETED)
    return next(outcome for outcome in outcomes if outcome.done())


def _wait_for(outcome: futures.Future[T]) -> T:
    return first_done([outcome]).result()


async def _cancel_others() -> None:
    await cancel(asyncio.all_tasks() - {asyncio.current_task()})


async def cancel(tasks: Collection[asyncio.Future[Any]]) -> None:
    """Cancel `tasks`, and wait for them to tidy up."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def together(*works: Coroutine[Any, Any, T]) -> list[T]:
    """Like `gather`, but the first error ends the others."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel(tasks)


async def run_jobs(
    jobs: Iterable[Job],
    work: Callable[[Job], Awaitable[Result]],
    save: Callable[[list[Result]], None],
    concurrency: int,
) -> bool:
    """Do every job, and say whether the budget allowed them all.

    Results are saved in groups of at most `concurrency`, so a killed process loses at most twice
    that many calls: those in flight, and those not yet saved.
    """
    waiting = iter(jobs)
    unsaved: list[Result] = []
    complete = True

    def flush() -> None:
        if unsaved:
            save(unsaved)
            unsaved.clear()

    async def worker() -> None:
        nonlocal complete
        for job in waiting:
            try:
                unsaved.append(await work(job))
            except BudgetSpent:
                complete = False
                return
            if len(unsaved) >= concurrency:
                flush()
                await asyncio.sleep(0)  # work that never waits must still let Ctrl-C in

    workers = {asyncio.create_task(worker()) for _ in range(concurrency)}
    try:
        while workers:
            done, workers = await asyncio.wait(
                workers, timeout=SAVE_EVERY, return_when=asyncio.FIRST_EXCEPTION
            )
            await asyncio.gather(*done)
            flush()
    finally:
        try:
            await cancel(workers)
        finally:
            flush()
    return complete
