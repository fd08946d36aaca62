"""Putting one task to one judge, be it a model or a function."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

from kijun.errors import KijunError
from kijun.raters import replies
from kijun.raters.functions import Function
from kijun.raters.judges import Judge, Task
from kijun.records.calls import Budget
from kijun.records.ratings import Answer

Ask = Callable[[Task], Awaitable[Answer]]


@asynccontextmanager
async def asking(judge: Judge, budget: Budget) -> AsyncIterator[Ask]:
    if judge.function:
        # A plain function may not be safe in threads, so it runs alone unless the config says so.
        alone = "concurrency" not in judge.config.model_fields_set
        threads = ThreadPoolExecutor(1 if alone else judge.config.concurrency)
        try:
            yield _ask_function(judge, judge.function, budget, threads)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return

    from kijun.providers import connect

    async with connect(judge.name, judge.config, budget) as provider:

        async def ask(task: Task) -> Answer:
            return replies.read_reply(await provider.ask(judge.prompt(task)), judge.criterion)

        yield ask


def _ask_function(
    judge: Judge, source: Function, budget: Budget, threads: ThreadPoolExecutor
) -> Ask:
    function = source.load()
    signature = inspect.signature(function)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())

    async def ask(task: Task) -> Answer:
        shown = judge.view(task)
        if not (judge.config.sees or takes_any):
            shown = {name: value for name, value in shown.items() if name in signature.parameters}
        call = partial(function, **shown, **judge.config.params)
        try:
            signature.bind(**call.keywords)
        except TypeError as error:
            raise KijunError(
                f"{source.where}: {source.target} cannot be called with what it sees: {error}.",
                f"Give it the keyword arguments {', '.join(call.keywords)}, or change `sees`.",
            ) from None
        budget.spend()
        try:
            value = await asyncio.get_running_loop().run_in_executor(threads, call)
            if inspect.isawaitable(value):
                value = await asyncio.wait_for(value, judge.config.timeout)
        except TimeoutError:
            return Answer(unanswered="timed_out")
        except (Exception, SystemExit) as error:
            return Answer(unanswered="crashed", reason=f"{type(error).__name__}: {error}")
        return replies.read_value(value, judge.criterion)

    return ask
