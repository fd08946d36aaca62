"""Each judge's pool of connections, and how many of them may be used to ask ahead."""

import math
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from typing import Any, NamedTuple, TypeVar

from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.panel import Panel
from kijun.core.runner.calls import Ask, asking
from kijun.core.runner.lookahead import Lookahead
from kijun.core.runner.voting import voting
from kijun.core.workspace import Workspace
from kijun.providers.window import Window, window_for
from kijun.records.calls import Budget
from kijun.records.ratings import Answer

T = TypeVar("T")
R = TypeVar("R")


class JudgeJob(NamedTuple):
    """A task, and the version of the judge that is to answer it."""

    judge: Judge
    rater: int
    task: Task
    occasion: int = 0  # under which a round stores the answer

    def question(self) -> Hashable:
        """What it asks, wherever its output is stored. An answer asked ahead serves only once."""
        task = self.task
        return self.rater, task.output.digest, task.step, task.presentation, task.repeat


Pool = Lookahead[JudgeJob, Answer]


class Pools:
    """Opens each judge once, and keeps it open until `connections` close. For the runner's loop."""

    def __init__(self, workspace: Workspace, budget: Budget, connections: AsyncExitStack) -> None:
        self._workspace, self._budget, self._connections = workspace, budget, connections
        self.spare = math.inf if budget.limit is None else 0  # answers that may go unused
        self.watch: Callable[[Judge, Task, Answer], None] | None = None  # sees every answer
        self._asks: dict[int, Ask] = {}  # by rater
        self._windows: dict[int, Window] = {}  # by rater
        self._by_name: dict[str, Pool] = {}
        self._all: list[Lookahead[Any, Any]] = []  # the system's too

    @property
    def has_spare_calls(self) -> bool:
        """Whether `--max-calls` leaves more than the command could need."""
        return self.spare > sum(pool.unused for pool in self._all)

    @property
    def asks_ahead(self) -> bool:
        return self._workspace.config.ask_ahead and self.has_spare_calls

    def takes_offers(self, judge: Judge) -> bool:
        return self.asks_ahead and _runs_together(judge)

    async def open(self, judge: Judge, name: str | None = None) -> Pool:
        """Open the judge, and give its pool, or that of the judge with this `name`."""
        rater, most, name = self._workspace.rater, judge.config.most_at_once, name or judge.name
        await self._connect(judge, rater(judge))
        if name not in self._by_name:
            windows = [self._windows[rater(v)] for v in judge.voters if v.config.model]
            free = most if _runs_together(judge) else 0

            def width() -> int:
                return min([free, *(window.size for window in windows)])

            self._by_name[name] = self.add(self._answer, JudgeJob.question, most, width)
        return self._by_name[name]

    def offer(self, judge: Judge, tasks: Iterable[Task]) -> None:
        """Start tasks that a later round will probably need, of a judge that is open."""
        rater = self._workspace.rater(judge)
        self._by_name[judge.name].offer(JudgeJob(judge, rater, task) for task in tasks)

    def withdraw(self, judge: Judge) -> None:
        self._by_name[judge.name].withdraw()

    def place(self, name: str) -> AbstractAsyncContextManager[None]:
        """One of this judge's connections, for a call that is not one of its tasks."""
        return self._by_name[name].places if name in self._by_name else nullcontext()

    def add(
        self,
        work: Callable[[T], Awaitable[R]],
        key: Callable[[T], Hashable],
        most: int,
        width: Callable[[], int],
    ) -> Lookahead[T, R]:
        """A pool for any `work`, which asks ahead only while there are calls to spare."""
        pool = Lookahead(work, key, most, lambda: width() if self.asks_ahead else 0)
        self._all.append(pool)
        self._connections.push_async_callback(pool.close)
        return pool

    async def keep_open(self, connection: AbstractAsyncContextManager[T]) -> T:
        return await self._connections.enter_async_context(connection)

    async def _answer(self, job: JudgeJob) -> Answer:
        judge, rater, task, _ = job
        answer = judge.automatic_failure(task) or await self._asks[rater](task)
        if task.borrows_text:  # a purge of the other output would not find it quoted here
            answer.reason = answer.raw = None
        if self.watch:
            self.watch(judge, task, answer)
        return answer

    async def _connect(self, judge: Judge, rater: int) -> Ask:
        if rater in self._asks:
            return self._asks[rater]
        if isinstance(judge, Panel):
            asks = [await self._connect(m, self._workspace.rater(m)) for m in judge.members]
            self._asks[rater] = voting(judge, asks)
        else:
            self._windows[rater] = window = window_for(judge.config)
            opening = asking(judge, self._budget, self._workspace.cluster, window)
            self._asks[rater] = await self.keep_open(opening)
        return self._asks[rater]


def _runs_together(judge: Judge) -> bool:
    """Whether its calls really run at once. A function's may take turns, unless it is told."""
    return all(not v.function or "concurrency" in v.config.model_fields_set for v in judge.voters)
