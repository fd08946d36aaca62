"""Putting one task to one judge, be it a model or a function."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

from kijun.engine.placing import Call, placed
from kijun.errors import KijunError
from kijun.raters import replies
from kijun.raters.functions import Function
from kijun.raters.judges import Judge, Task
from kijun.records.calls import Budget
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import Answer
from kijun.records.secrets import hiding
from kijun.records.texts import storable

Ask = Call[Task, Answer]
View = dict[str, Any]


def asking(judge: Judge, budget: Budget, cluster: str | None) -> AbstractAsyncContextManager[Ask]:
    """Only the call itself goes to a cluster. Counting, retries and pace stay in one place."""
    return (_asking_function if judge.function else _asking_model)(judge, budget, cluster)


@asynccontextmanager
async def _asking_model(judge: Judge, budget: Budget, cluster: str | None) -> AsyncIterator[Ask]:
    from kijun.providers import sending
    from kijun.providers.access import Access
    from kijun.providers.provider import Provider

    access = Access(judge.name, judge.config)
    async with placed(partial(sending, judge.name, judge.config), cluster, budget) as send:
        provider = Provider(access, send, budget)

        async def ask(task: Task) -> Answer:
            return replies.read_reply(await provider.ask(judge.prompt(task)), judge.criterion)

        yield ask


@asynccontextmanager
async def _asking_function(judge: Judge, budget: Budget, cluster: str | None) -> AsyncIterator[Ask]:
    assert judge.function
    opener = partial(_calling, judge.function, judge.config, judge.criterion)
    async with placed(opener, cluster, budget) as call:

        async def ask(task: Task) -> Answer:
            budget.spend()
            return await call(judge.view(task))

        yield ask


@asynccontextmanager
async def _calling(
    source: Function, config: JudgeConfig, criterion: Criterion
) -> AsyncIterator[Call[View, Answer]]:
    # A plain function may not be safe in threads, so it runs alone unless the config says so.
    alone = "concurrency" not in config.model_fields_set
    threads = ThreadPoolExecutor(1 if alone else config.concurrency)
    try:
        # What a module opens as it loads, such as a database, may work only in that thread.
        function = await asyncio.wrap_future(threads.submit(source.load))
        yield _FunctionJudge(source, function, config, criterion, threads).ask
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


class _FunctionJudge:
    def __init__(
        self,
        source: Function,
        function: Callable[..., Any],
        config: JudgeConfig,
        criterion: Criterion,
        threads: ThreadPoolExecutor,
    ) -> None:
        self._source, self._function, self._threads = source, function, threads
        self._config, self._criterion = config, criterion
        self._signature = inspect.signature(function)
        kinds = {parameter.kind for parameter in self._signature.parameters.values()}
        self._takes_all = bool(config.sees) or inspect.Parameter.VAR_KEYWORD in kinds
        self._hide = hiding()

    async def ask(self, view: View) -> Answer:
        arguments = self._arguments(view)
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
            reason = self._clean(f"{type(value).__name__}: {value}")
            return Answer(unanswered="crashed", reason=reason)
        answer = replies.read_value(value, self._criterion)
        answer.raw, answer.reason = self._clean(answer.raw), self._clean(answer.reason)
        return answer

    def _arguments(self, view: View) -> dict[str, Any]:
        arguments = {
            name: "" if value is None else value
            for name, value in view.items()
            if self._takes_all or name in self._signature.parameters
        } | self._config.params
        try:
            self._signature.bind(**arguments)
        except TypeError as error:
            source, offered = self._source, [*view, *self._config.params]
            raise KijunError(
                f"{source.where}: {source.target} cannot be called with what it sees: {error}.",
                f"Give it the keyword arguments {', '.join(offered)}, or change `sees`.",
            ) from None
        return arguments

    def _clean(self, text: str | None) -> str | None:
        return text and storable(self._hide(text))

    def _call(self, arguments: dict[str, Any]) -> Any:
        """The result, or the exception: asyncio cannot carry every kind out of a thread."""
        try:
            return self._function(**arguments)
        except (Exception, SystemExit) as error:
            return error

    async def _finish(self, pending: Awaitable[Any]) -> Any:
        try:
            async with asyncio.timeout(self._config.timeout):
                return await pending
        except (Exception, SystemExit) as error:
            return error
