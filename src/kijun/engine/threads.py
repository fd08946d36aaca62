"""Threads for users' plain functions, which may hang."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Self, TypeVar

T = TypeVar("T")
Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]  # None ends its thread


class Threads:
    """Python cannot stop a thread, and in the standard pool one that hangs blocks even the exit.

    Here it is left behind, and another takes its place.
    """

    def __init__(self, count: int) -> None:
        self._places = asyncio.Semaphore(count)
        self._idle: list[Inbox] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._idle:
            self._idle.pop().put(None)

    async def run(self, work: Callable[[], T], timeout: float | None = None) -> T:
        """The wait for a free thread does not count towards `timeout`."""
        async with self._places:
            inbox, outcome = self._idle.pop() if self._idle else _start(), Future[T]()
            outcome.set_running_or_notify_cancel()
            inbox.put((work, outcome))
            try:
                async with asyncio.timeout(timeout):
                    return await asyncio.wrap_future(outcome)
            finally:
                if outcome.done():
                    self._idle.append(inbox)
                else:
                    inbox.put(None)


def _start() -> Inbox:
    inbox = Inbox()
    threading.Thread(target=_serve, args=[inbox], daemon=True).start()
    return inbox


def _serve(inbox: Inbox) -> None:
    for work, outcome in iter(inbox.get, None):
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
