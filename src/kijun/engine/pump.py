"""Keeps a number of jobs in flight, and saves their results as they arrive."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from kijun.engine.loop import cancel
from kijun.records.calls import BudgetSpent

Job = TypeVar("Job")
Result = TypeVar("Result")

SAVE_EVERY = 0.05  # seconds


async def pump(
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
