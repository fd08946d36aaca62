"""How many calls to a model run at once."""

import asyncio
from statistics import fmean
from time import monotonic

from kijun.records.judges import JudgeConfig

OPENING = 3  # calls, until one succeeds: a wrong set-up then costs no more than these
SLOWDOWN = 3  # replies that are this many times slower than before have waited in a queue
TIMEOUT_SHARE = 1 / 3  # of the time limit, for the mean reply: the rest is for the slowest
LOW_HEADROOM = 0.1  # of a rate limit


class Window:
    """Limits the calls that run at once, to as many as the server bears.

    Each throttled call closes one place, and a windowful of successes reopens one.
    """

    def __init__(self, most: int) -> None:
        self.taken = 0
        self._most = most
        self.size = min(OPENING, most)
        self._opened = False
        self._successes = 0
        self._closing = 0  # places that close as their holders leave them
        self._places = asyncio.Semaphore(self.size)

    async def __aenter__(self) -> None:
        await self._places.acquire()
        self.taken += 1

    async def __aexit__(self, *_: object) -> None:
        self.taken -= 1
        self._free_place()

    def open(self) -> None:
        if not self._opened:
            self._opened = True
            self._resize(self._most)

    def succeeded(self, began: float, headroom: float) -> None:
        self.open()
        self._successes += 1
        if self._successes >= self.size and self.size < self._most:
            self._successes = 0
            self._resize(self.size + 1)

    def throttled(self) -> None:
        self._resize(self.size - 1)
        self._successes = 0

    def timed_out(self, began: float) -> None:
        """A size that the user chose is not changed by slow replies."""

    async def rest(self, seconds: float) -> None:
        """Wait in one's place, so that no other call takes it. If it has closed, queue again."""
        await asyncio.sleep(seconds)
        if self._closing:
            await self.__aexit__()
            await self.__aenter__()

    def _resize(self, size: int) -> None:
        change = max(1, min(size, self._most)) - self.size
        self.size += change
        self._closing += max(0, -change)
        for _ in range(change):
            self._free_place()

    def _free_place(self) -> None:
        if self._closing:
            self._closing -= 1
        else:
            self._places.release()


class AutoWindow(Window):
    """Finds its own size, for `concurrency = "auto"`.

    After each round, a windowful of replies, it doubles. A throttled call ends the doubling, and
    it then grows by one. It shrinks when replies slow down, or a rate limit is nearly used up.
    """

    def __init__(self, most: int, timeout: float) -> None:
        super().__init__(most)
        self._timeout = timeout
        self._doubles_to = most
        self._quickest = timeout  # the lowest mean latency of a round
        self._start_round(self.size)

    async def __aenter__(self) -> None:
        await super().__aenter__()
        self._filled |= self.taken >= self.size

    def open(self) -> None:
        """Silence is no reason to grow: the server may be slow."""

    def succeeded(self, began: float, headroom: float) -> None:
        if began < self._round_began:
            return  # it says nothing of this size
        self._latencies.append(monotonic() - began)
        if len(self._latencies) < self.size:
            return
        latency = max(fmean(self._latencies), 1e-6)
        # With so few calls there is no queue, so the texts or the server have become slower.
        self._quickest = latency if self.size <= OPENING else min(self._quickest, latency)
        bearable = min(SLOWDOWN * self._quickest, TIMEOUT_SHARE * self._timeout)
        wanted = max(self.size + 1, min(2 * self.size, self._doubles_to))
        if headroom < LOW_HEADROOM:
            wanted = self.size - 1
        elif not self._filled:
            wanted = self.size
        self._start_round(min(wanted, round(self.size * bearable / latency)))

    def throttled(self) -> None:
        super().throttled()
        self._doubles_to = self._round_size // 2

    def timed_out(self, began: float) -> None:
        if began >= self._round_began:
            self._doubles_to = self.size // 2
            self._start_round(self.size // 2)

    def _start_round(self, size: int) -> None:
        self._resize(size)
        self._round_size, self._round_began = self.size, monotonic()
        self._latencies: list[float] = []
        self._filled = False  # a size that was never used is not shown to be safe


def window_for(config: JudgeConfig) -> Window:
    most = config.most_at_once
    return AutoWindow(most, config.timeout) if config.concurrency == "auto" else Window(most)
