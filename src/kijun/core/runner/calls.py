"""Putting one task to one judge, be it a model or a function."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

from kijun.core.judges import replies
from kijun.core.judges.judge import Judge, Task
from kijun.core.runner.cluster import Call, placed
from kijun.core.runner.functions import Caller, FunctionCrashed, Threads
from kijun.core.usercode import Function
from kijun.providers import provider_for, sending
from kijun.providers.retries import RetryingCaller
from kijun.providers.window import Window, window_for
from kijun.records.calls import Budget, Prompt
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig, hiding
from kijun.records.ratings import Answer
from kijun.records.texts import storable

Ask = Call[Task, Answer]
View = dict[str, Any]


def asking(
    judge: Judge, budget: Budget, cluster: str | None, window: Window
) -> AbstractAsyncContextManager[Ask]:
    """Open a judge for tasks. Only the call goes to a cluster: retries and counts stay here."""
    if judge.function:
        return _asking_function(judge, budget, cluster)
    return _asking_model(judge, budget, cluster, window)


@asynccontextmanager
async def prompting(
    name: str,
    config: JudgeConfig,
    budget: Budget,
    cluster: str | None = None,
    window: Window | None = None,
) -> AsyncIterator[Call[Prompt, Answer]]:
    """A model's raw replies, with retries and at the pace that its server allows."""
    provider = provider_for(name, config)
    async with placed(partial(sending, name, config), cluster, budget) as send:
        yield RetryingCaller(provider, send, budget, window or window_for(config)).ask


@asynccontextmanager
async def _asking_model(
    judge: Judge, budget: Budget, cluster: str | None, window: Window
) -> AsyncIterator[Ask]:
    async with prompting(judge.name, judge.config, budget, cluster, window) as reply_to:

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
    """Load a function judge where it is to run, and give what turns a view into its answer."""
    configured, hide = config.model_fields_set, hiding()
    # A plain function may not be safe in threads, so it runs alone unless the config says so.
    threads = Threads(source.where, config.most_at_once if "concurrency" in configured else 1)
    load = partial(
        Caller,
        source,
        sees=config.sees,
        params=config.params,
        timeout=config.timeout,
        limit_plain="timeout" in configured,
        threads=threads,
    )
    caller = await threads.run(load)

    def clean(text: str | None) -> str | None:
        return text and storable(hide(text))

    async def ask(view: View) -> Answer:
        caller.require(view)
        try:
            value = await caller.call({c: "" if v is None else v for c, v in view.items()})
        except TimeoutError:
            return Answer(unanswered="timed_out")
        except FunctionCrashed as crash:
            if isinstance(crash.error, TimeoutError):
                return Answer(unanswered="timed_out")
            return Answer(unanswered="crashed", reason=clean(str(crash)))
        answer = replies.read_value(value, criterion)
        answer.raw, answer.reason = clean(answer.raw), clean(answer.reason)
        return answer

    yield ask
