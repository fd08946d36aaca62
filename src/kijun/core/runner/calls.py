"""Putting one task to one judge, be it a model or a function."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

from kijun.core.judges import replies
from kijun.core.judges.judge import Judge, Task
from kijun.core.runner.cluster import Call, placed
from kijun.core.usercode import Function, Threads
from kijun.errors import KijunError
from kijun.providers import provider_for, sending
from kijun.providers.retries import RetryingCaller
from kijun.records.calls import Budget, Prompt
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig, hiding
from kijun.records.ratings import Answer
from kijun.records.texts import storable

Ask = Call[Task, Answer]
View = dict[str, Any]


def asking(judge: Judge, budget: Budget, cluster: str | None) -> AbstractAsyncContextManager[Ask]:
    """Only the call itself goes to a cluster. Counting, retries and pace stay in one place."""
    return (_asking_function if judge.function else _asking_model)(judge, budget, cluster)


@asynccontextmanager
async def prompting(
    name: str, config: JudgeConfig, budget: Budget, cluster: str | None = None
) -> AsyncIterator[Call[Prompt, Answer]]:
    """A model's raw replies, with retries and at the pace that its server allows."""
    provider = provider_for(name, config)
    async with placed(partial(sending, name, config), cluster, budget) as send:
        yield RetryingCaller(provider, send, budget).ask


@asynccontextmanager
async def _asking_model(judge: Judge, budget: Budget, cluster: str | None) -> AsyncIterator[Ask]:
    async with prompting(judge.name, judge.config, budget, cluster) as reply_to:

        async def ask(task: Task) -> Answer:
            return replies.read_reply(await reply_to(judge.prompt(task)), judge.criterion)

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
    with Threads(1 if alone else config.concurrency) as threads:
        # What a module opens as it loads, such as a database, may work only in that thread.
        function = await threads.run(source.load)
        yield _FunctionJudge(source, function, config, criterion, threads).ask


class _FunctionJudge:
    def __init__(
        self,
        source: Function,
        function: Callable[..., Any],
        config: JudgeConfig,
        criterion: Criterion,
        threads: Threads,
    ) -> None:
        self._source, self._function, self._threads = source, function, threads
        self._config, self._criterion = config, criterion
        self._signature = inspect.signature(function)
        kinds = {parameter.kind for parameter in self._signature.parameters.values()}
        self._takes_all = bool(config.sees) or inspect.Parameter.VAR_KEYWORD in kinds
        self._hide = hiding()

    async def ask(self, view: View) -> Answer:
        value = await self._outcome(self._arguments(view))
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

    async def _outcome(self, arguments: dict[str, Any]) -> Any:
        """What the function returns or raises."""
        call, timeout = partial(_caught, self._function, arguments), self._config.timeout
        # A first call may load a model for minutes, and cannot be stopped: the config must ask.
        limit = timeout if "timeout" in self._config.model_fields_set else None
        try:
            if inspect.iscoroutinefunction(self._function):
                value = call()
            else:
                value = await self._threads.run(call, limit)
            if inspect.isawaitable(value):
                async with asyncio.timeout(timeout):
                    value = await value
        except (Exception, SystemExit) as error:
            return error
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return error  # from a task of the function's own
        return value


def _caught(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """The result, or the exception: asyncio cannot carry every kind out of a thread."""
    try:
        return function(**arguments)
    except (Exception, SystemExit) as error:
        return error
