"""Calling a user's function. A judge, a check and a system are all called in this one way."""

import asyncio
import atexit
import os
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from copy import deepcopy
from functools import cache, partial
from inspect import isawaitable, iscoroutinefunction, signature
from queue import SimpleQueue
from typing import Any, TypeVar

from kijun.core.runner.concurrency import Loop, result_of
from kijun.core.usercode import Function
from kijun.errors import KijunError
from kijun.i18n import tr

T = TypeVar("T")
Inbox = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]  # None ends its thread

_FAILURES = (Exception, SystemExit, asyncio.CancelledError)
_CANCEL_WITHIN = 1  # seconds for async functions to tidy up as the process exits

_idle_threads: dict[str, list[Inbox]] = defaultdict(list)  # by the name of their `Threads`


class FunctionCrashed(Exception):
    """The user's function raised `error`."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(f"{type(error).__name__}: {error}")
        self.error = error


class Threads:
    """Runs blocking work in at most `count` threads, and leaves behind any that hangs.

    Python cannot stop a thread, and in the standard pool one that hangs blocks even the exit.
    Idle threads wait for the next `Threads` of the same name, because what a module opens as it
    loads, such as a database, may work only in the thread that loaded it.
    """

    def __init__(self, name: str, count: int = 1) -> None:
        self._places = asyncio.Semaphore(count)
        self._idle = _idle_threads[name]

    async def run(self, work: Callable[[], T], timeout: float | None = None) -> T:
        """The result of `work`. The wait for a free thread does not count towards `timeout`."""
        async with self._places:
            inbox, outcome = self._take(), asyncio.Future[T]()
            inbox.put((work, outcome))
            try:
                async with asyncio.timeout(timeout):
                    return await outcome
            finally:
                if outcome.cancelled():
                    inbox.put(None)
                else:
                    self._idle.append(inbox)

    def _take(self) -> Inbox:
        try:
            return self._idle.pop()
        except IndexError:
            inbox = Inbox()
            threading.Thread(target=_serve, args=[inbox], daemon=True).start()
            return inbox


class Caller:
    """Loads a user's function, and calls it with columns as its keyword arguments.

    A call returns what the function does, or raises `FunctionCrashed` or `TimeoutError`.
    `timeout` always limits an async function. A plain one cannot be stopped, and its first call may
    load a model for minutes, so it is limited only with `limit_plain`.
    """

    def __init__(
        self,
        source: Function,
        *,
        sees: Iterable[str] | None,
        timeout: float,
        limit_plain: bool,
        params: Mapping[str, Any] | None = None,
        threads: Threads | None = None,
    ) -> None:
        self._source, self._function = source, source.load()
        self._params, self._threads = dict(params or {}), threads or Threads(source.where)
        self._timeout, self._plain_timeout = timeout, timeout if limit_plain else None
        self._signature = signature(self._function)
        parameters = self._signature.parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self.named = [p.name for p in named]
        self.required = [p.name for p in named if p.default is p.empty]
        self.takes_all = bool(sees) or any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._accepted: tuple[str, ...] | None = None  # the columns that `require` last let pass

    def require(self, columns: Iterable[str], fix: str | None = None) -> None:
        """Refuse a function that cannot be called when these columns are on offer."""
        if (offered := tuple(columns)) == self._accepted:
            return
        try:
            self._signature.bind(**dict.fromkeys(filter(self._takes, offered)) | self._params)
        except TypeError as error:
            problem = tr(
                "{where}: {target} cannot be called with what it sees: {error}.",
                where=self._source.where,
                target=self._source.target,
                error=str(error),
            )
            usual_fix = tr(
                "Give it the keyword arguments {names}, or change `sees`.",
                names=", ".join([*offered, *self._params]),
            )
            raise KijunError(problem, fix or usual_fix) from None
        self._accepted = offered

    async def call(self, columns: Mapping[str, Any]) -> Any:
        """Call the function without blocking the running event loop."""
        start = partial(self._start, columns)
        if iscoroutinefunction(self._function):
            value = start()
        else:
            value = await self._threads.run(start, self._plain_timeout)
        return await asyncio.wrap_future(self._finish(value)) if isawaitable(value) else value

    def call_blocking(self, columns: Mapping[str, Any]) -> Any:
        """Call the function and wait. With no time limit to keep, it needs no other thread."""
        if self._plain_timeout is not None:
            return result_of(_users_loop().submit(self.call(columns)))
        value = self._start(columns)
        return result_of(self._finish(value)) if isawaitable(value) else value

    def _takes(self, column: str) -> bool:
        return self.takes_all or column in self.named

    def _start(self, columns: Mapping[str, Any]) -> Any:
        """Run a plain function to its end, or get an async one's coroutine."""
        arguments = {
            name: value
            for name, value in columns.items()
            # An empty column leaves a parameter at its default.
            if self._takes(name)
            and (value is not None or name in self.required or name not in self.named)
        }
        # An agent appends to the messages that it is given, and no other call may see that.
        arguments = deepcopy(arguments | self._params)
        try:
            return self._function(**arguments)
        except _FAILURES as error:
            raise FunctionCrashed(error) from error

    def _finish(self, pending: Awaitable[Any]) -> Future[Any]:
        return _users_loop().submit(_awaited(pending, self._timeout))


async def _awaited(pending: Awaitable[Any], timeout: float) -> Any:
    async with asyncio.timeout(timeout):
        try:
            return await pending
        except _FAILURES as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # Kijun cancelled it, and not a task of the function's own
            raise FunctionCrashed(error) from error


@cache
def _users_loop() -> Loop:
    """The event loop of all users' async functions, which lasts as long as the process.

    A semaphore or a client that a function keeps belongs to the first loop that uses it.
    """
    loop = Loop().start()
    atexit.register(loop.cancel_all, _CANCEL_WITHIN)
    return loop


def _serve(inbox: Inbox) -> None:
    for work, outcome in iter(inbox.get, None):
        try:
            settle = partial(outcome.set_result, work())
        except BaseException as error:
            settle = partial(outcome.set_exception, error)
        with suppress(RuntimeError):  # its loop has closed meanwhile
            outcome.get_loop().call_soon_threadsafe(_unless_cancelled, outcome, settle)


def _unless_cancelled(outcome: asyncio.Future[Any], settle: Callable[[], None]) -> None:
    if not outcome.cancelled():
        settle()


if hasattr(os, "register_at_fork"):  # a forked process has none of these threads
    os.register_at_fork(after_in_child=_users_loop.cache_clear)
    os.register_at_fork(after_in_child=_idle_threads.clear)
