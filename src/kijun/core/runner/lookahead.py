"""Keeping connections busy while a round waits for its slowest replies.

An answer that was asked ahead stays here until a round asks for that very job, and is then used
whatever it says. No finding can see it sooner, so none depends on which replies came first.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator
from itertools import takewhile
from typing import Generic, TypeVar

from kijun.core.runner.concurrency import cancel

Job = TypeVar("Job")
Result = TypeVar("Result")

SLOW = 0.2  # seconds. Where most replies are quicker, waiting costs less than a wasted call.
_SHOWN_QUICK = 8  # replies that it takes to tell, since the quick ones come first
_REACH = 4  # the most jobs to be ahead by, for each connection
_REACH_SHARE = 0.2  # or this share of the jobs done so far, if that is more
_SURE_REACH = 4  # times as many, where they are nearly sure to be needed


class Lookahead(Generic[Job, Result]):
    """Does each round's jobs, and on the connections that they leave free, the likely next ones.

    At `most` so many jobs run at once. One starts ahead only while fewer than `width()` do.
    """

    def __init__(
        self,
        work: Callable[[Job], Awaitable[Result]],
        key: Callable[[Job], Hashable],
        most: int,
        width: Callable[[], int],
    ) -> None:
        self.most, self._work, self._key, self._width = most, work, key, width
        self.places = asyncio.Semaphore(most)
        self._ahead: dict[Hashable, asyncio.Task[Result]] = {}
        self._likely: Iterator[tuple[Hashable, Job]] | None = None  # until the next round begins
        self._offered: dict[Hashable, Job] = {}  # to start after those, until they are withdrawn
        self._taken_up: set[Hashable] = set()  # the offered jobs among those ahead
        self._running = self._done = self._slow = 0

    @property
    def unused(self) -> int:
        """How many jobs were started ahead, and have not been needed so far."""
        return len(self._ahead)

    @property
    def is_slow(self) -> bool:
        return 2 * self._slow > self._done

    def reach(self, sure: bool) -> int:
        """How many jobs to be ahead by, where they are likely to be needed, or nearly `sure`."""
        usual = max(_REACH * self._width(), int(_REACH_SHARE * self._done))
        return _SURE_REACH * usual if sure else usual

    def round(
        self, jobs: Iterable[Job], likely: Iterable[Job] | None = None, sure: bool = False
    ) -> Iterator[Job]:
        """The jobs to give to `do`. Once all are under way, the `likely` ones start."""
        self._likely = None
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
        if likely:
            needed |= self._taken_up  # those were someone else's guess, and leave the reach alone
            others = enumerate(pair for pair in self._keyed(likely) if pair[0] not in needed)
            in_reach = takewhile(lambda numbered: numbered[0] < self.reach(sure), others)
            self._likely = (pair for _, pair in in_reach)
            self._fill_soon()
        yield from under_way

    def offer(self, jobs: Iterable[Job]) -> None:
        """Start these jobs as connections come free, unless replies turn out to be quick."""
        self._offered.update(self._keyed(jobs))
        self._fill_soon()

    def withdraw(self) -> None:
        """Start no more of the jobs that were offered."""
        self._offered.clear()

    async def do(self, job: Job) -> Result:
        if self._ahead or self._offered:
            self._offered.pop(key := self._key(job), None)
            self._taken_up.discard(key)
            if asked := self._ahead.pop(key, None):
                return await asked
        self._running += 1
        return await self._run(job)

    async def settle(self) -> None:
        """Start nothing more, and let what is under way end."""
        self._stop()
        await asyncio.gather(*self._ahead.values(), return_exceptions=True)

    async def close(self) -> None:
        """Give up what no round came to need."""
        self._stop()
        await cancel(list(self._ahead.values()))

    def _keyed(self, jobs: Iterable[Job]) -> Iterator[tuple[Hashable, Job]]:
        return ((self._key(job), job) for job in jobs)

    def _stop(self) -> None:
        self._likely = None
        self._offered.clear()

    def _fill_soon(self) -> None:
        """Not at once, so that a round's own next job has the first claim on a free connection."""
        if self._likely or self._offered:
            asyncio.get_running_loop().call_soon(self._fill)

    def _fill(self) -> None:
        while self._running < self._width() and (pair := self._next()):
            key, job = pair
            if key not in self._ahead:
                self._running += 1
                self._ahead[key] = asyncio.create_task(self._run(job))

    def _next(self) -> tuple[Hashable, Job] | None:
        if self._likely and self.is_slow and (pair := next(self._likely, None)):
            return pair
        if self._offered and (self.is_slow or self._done < _SHOWN_QUICK):
            self._taken_up.add(key := next(iter(self._offered)))
            return key, self._offered.pop(key)
        return None

    async def _run(self, job: Job) -> Result:
        try:
            async with self.places:
                began = time.monotonic()
                result = await self._work(job)
        except BaseException:
            self._stop()
            raise
        finally:
            self._running -= 1
        self._done += 1
        self._slow += time.monotonic() - began >= SLOW
        self._fill_soon()
        return result
