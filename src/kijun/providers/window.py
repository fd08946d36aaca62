"""How many calls may be under way at once."""

import asyncio

OPENING = 3  # calls, until one succeeds: a wrong set-up then costs no more than these


class Window:
    """Each throttled call closes one place, and a windowful of successes reopens one."""

    def __init__(self, most: int) -> None:
        self.taken = 0
        self._most = most
        self._size = min(OPENING, most)
        self._opened = False
        self._successes = 0
        self._closing = 0  # places that close as their holders leave them
        self._places = asyncio.Semaphore(self._size)

    async def __aenter__(self) -> None:
        await self._places.acquire()
        self.taken += 1

    async def __aexit__(self, *_: object) -> None:
        self.taken -= 1
        self._free_place()

    def open(self) -> None:
        if not self._opened:
            self._opened = True
            self._grow(self._most - self._size)

    def succeeded(self) -> None:
        self.open()
        self._successes += 1
        if self._successes >= self._size and self._size < self._most:
            self._successes = 0
            self._grow(1)

    def throttled(self) -> None:
        if self._size > 1:
            self._size -= 1
            self._closing += 1
            self._successes = 0

    async def rest(self, seconds: float) -> None:
        """Wait in one's place, so that no other call takes it. If it has closed, queue again."""
        await asyncio.sleep(seconds)
        if self._closing:
            await self.__aexit__()
            await self.__aenter__()

    def _grow(self, places: int) -> None:
        self._size += places
        for _ in range(places):
            self._free_place()

    def _free_place(self) -> None:
        if self._closing:
            self._closing -= 1
        else:
            self._places.release()
