"""Putting one task to one judge, be it a model or a function."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from kijun.errors import KijunError
from kijun.raters import replies
from kijun.raters.functions import Function
from kijun.raters.judges import Judge, Task
from kijun.records.calls import Budget
from kijun.records.ratings import Answer
from kijun.records.secrets import hiding

Ask = Callable[[Task], Awaitable[Answer]]


@asynccontextmanager
async def asking(judge: Judge, budget: Budget) -> AsyncIterator[Ask]:
    if judge.function:
        # A plain function may not be safe in threads, so it runs alone unless the config says so.
        alone = "concurrency" not in judge.config.model_fields_set
        threads = ThreadPoolExecutor(1 if alone else judge.config.concurrency)
        try:
            yield _FunctionJudge(judge, judge.function, budget, threads).ask
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return

    from kijun.providers import connect

    async with connect(judge.name, judge.config, budget) as provider:

        async def ask(task: Task) -> Answer:
            return replies.read_reply(await provider.ask(judge.prompt(task)), judge.criterion)

        yield ask


class _FunctionJudge:
    def __init__(
        self, judge: Judge, source: Function, budget: Budget, threads: ThreadPoolExecutor
    ) -> None:
        self._judge, self._source, self._budget, self._threads = judge, source, budget, threads
        # What a module opens as it loads, such as a database, may work only in that thread.
        self._function = threads.submit(source.load).result()
        self._signature = inspect.signature(self._function)
        kinds = {parameter.kind for parameter in self._signature.parameters.values()}
        self._takes_all = bool(judge.config.sees) or inspect.Parameter.VAR_KEYWORD in kinds
        self._hide = hiding()

    async def ask(self, task: Task) -> Answer:
        arguments = self._arguments(task)
        self._budget.spend()
        if inspect.iscoroutinefunction(self._function):
            value = self._call(arguments)
        else:
            loop = asyncio.get_running_loop()
            value = await loop.run_in_executor(self._threads, self._call, arguments)
        if inspect.isawaitable(value):
            value = await self._finish(value)
        if isinstance(value, TimeoutError):
            return Answer(unanswered="timed_out")
        if isinstance(value, BaseException):
            reason = self._hide(f"{type(value).__name__}: {value}")
            return Answer(unanswered="crashed", reason=reason)
        answer = replies.read_value(value, self._judge.criterion)
        answer.raw = answer.raw and self._hide(answer.raw)
        return answer

    def _arguments(self, task: Task) -> dict[str, Any]:
        arguments = {
            name: "" if value is None else value
            for name, value in self._judge.view(task).items()
            if self._takes_all or name in self._signature.parameters
        } | self._judge.config.params
        try:
            self._signature.bind(**arguments)
        except TypeError as error:
            source, offered = self._source, [*self._judge.view(task), *self._judge.config.params]
            raise KijunError(
                f"{source.where}: {source.target} cannot be called with what it sees: {error}.",
                f"Give it the keyword arguments {', '.join(offered)}, or change `sees`.",
            ) from None
        return arguments

    def _call(self, arguments: dict[str, Any]) -> Any:
        """The result, or the exception: asyncio cannot carry every kind out of a thread."""
        try:
            return self._function(**arguments)
        except (Exception, SystemExit) as error:
            return error

    async def _finish(self, pending: Awaitable[Any]) -> Any:
        try:
            async with asyncio.timeout(self._judge.config.timeout):
                return await pending
        except (Exception, SystemExit) as error:
            return error
