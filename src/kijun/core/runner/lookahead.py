"""Keeping a judge's connections busy while a round waits for its slowest replies.

An answer that was asked ahead stays here until a round asks for that very task, and is then used
whatever it says. Nothing else can see it, so no decision depends on which replies came first.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

from kijun.core.runner.concurrency import cancel

Job = TypeVar("Job")
Result = TypeVar("Result")

SLOW = 0.2  # seconds. Where most replies are quicker, waiting costs less than a wasted call.
_REACH = 4  # the most jobs to be ahead by, for each connection
_REACH_SHARE = 0.2  # or this share of the jobs done so far, if that is more


class Lookahead(Generic[Job, Result]):
    """Does each round's jobs, and on the connections that they leave free, the likely next ones."""

    def __init__(
        self, work: Callable[[Job], Awaitable[Result]], key: Callable[[Job], Hashable], places: int
    ) -> None:
        self._work, self._key, self._places = work, key, places
        self._free = asyncio.Semaphore(places)
        self._ahead: dict[Hashable, asyncio.Task[Result]] = {}
        self._waiting: deque[Job] = deque()
        self._starting: asyncio.Task[None] | None = None
        self._done = self._slow = 0

    def round(self, jobs: Iterable[Job], likely: Iterable[Job] | None) -> Iterator[Job]:
        """The jobs to give to `do`. Once all are under way, the `likely` ones start."""
        self._waiting.clear()
        if likely is None and not self._ahead:
            yield from jobs
            return
        needed, under_way = set(), []
        for job in jobs:
            needed.add(key := self._key(job))
            if key in self._ahead and not self._ahead[key].done():
                under_way.append(job)  # last, since waiting for it takes no connection
            else:
                yield job
        reach = max(_REACH * self._places, int(_REACH_SHARE * self._done))
        self.offer(islice((job for job in likely or () if self._key(job) not in needed), reach))
        yield from under_way

    def offer(self, jobs: Iterable[Job]) -> None:
        """Start these jobs as connections come free, until the next round begins."""
        if 2 * self._slow > self._done:
            self._waiting.extend(jobs)
            if self._starting is None or self._starting.done():
                self._starting = asyncio.create_task(self._start())

    async def do(self, job: Job) -> Result:
        if self._ahead and (asked := self._ahead.pop(self._key(job), None)):
            return await asked
        async with self._free:
            return await self._timed(job)

    async def close(self) -> None:
        """Give up what no round came to need."""
        await cancel([*filter(None, [self._starting]), *self._ahead.values()])

    async def _start(self) -> None:
        while self._waiting:
            await self._free.acquire()
            if (
                self._waiting
                and (key := self._key(job := self._waiting.popleft())) not in self._ahead
            ):
                self._ahead[key] = asyncio.create_task(self._timed(job))
                self._ahead[key].add_done_callback(lambda _: self._free.release())
            else:
                self._free.release()

    async def _timed(self, job: Job) -> Result:
        began = time.monotonic()
        result = await self._work(job)
        self._done += 1
        self._slow += time.monotonic() - began >= SLOW
        return result
