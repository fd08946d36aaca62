"""The one runner: async inside, behind a synchronous API. It makes calls and counts them."""

import math
from collections.abc import (
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Hashable,
    Iterable,
    Iterator,
    Sequence,
    Sized,
)
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, tee
from typing import Any, TypeVar

from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.panel import Panel
from kijun.core.runner.calls import Ask, asking
from kijun.core.runner.concurrency import Loop, first_done, run_jobs, together
from kijun.core.runner.lookahead import Lookahead
from kijun.core.runner.plan import DryRun, plan_for
from kijun.core.runner.voting import voting
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.providers.window import Window, window_for
from kijun.records.calls import Budget, Prompt
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import Answer, Slot
from kijun.render.progress import Advance, progress
from kijun.render.report import Report, TokenUsage

AnyReport = TypeVar("AnyReport", bound=Report)
T = TypeVar("T")
R = TypeVar("R")

NO_OCCASION = 0  # it holds no answers, so none of its tasks is skipped


@dataclass(frozen=True, slots=True)
class TaskGroup:
    """Tasks for one judge on one occasion. Those that the store already holds are skipped."""

    judge: Judge
    occasion: int
    tasks: Iterable[Task]
    size: int | None = None  # how many, where `tasks` is lazy
    then: Sequence["TaskGroup"] = ()  # what this judge is likely to be asked next, in order
    sure: bool = False  # whether `then` is nearly sure to be needed
    version_of: str | None = None  # the judge whose connections it shares
    on_error: Callable[[KijunError], None] | None = None  # so that other judges go on

    @property
    def pool(self) -> str:
        """Whose connections it uses."""
        return self.version_of or self.judge.name

    @property
    def count(self) -> int | None:
        return len(self.tasks) if isinstance(self.tasks, Sized) else self.size

    def followed_by(self, likely: Iterable["TaskGroup"]) -> "TaskGroup":
        """This group, `then` those of `likely` that use its connections."""
        return replace(self, then=[*self.then, *(g for g in likely if g.pool == self.pool)])


Rounds = Generator[TaskGroup, None, T]  # goes on once the group is rated, and returns its finding


@dataclass(frozen=True, slots=True)
class RatingKeys:
    """Under which keys a group's answers are stored."""

    judge: Judge
    occasion: int
    rater: int

    def row(self, slot: Slot, answer: Answer) -> dict[str, Any]:
        output, step, presentation, repeat = slot
        return {name: getattr(answer, name) for name in Answer.__slots__} | {
            "occasion": self.occasion,
            "rater": self.rater,
            "criterion": self.judge.criterion_name,
            "output": output,
            "step": step,
            "presentation": presentation,
            "repeat": repeat,
            "label": self.judge.stored_label(presentation, answer.label),
        }


Job = tuple[RatingKeys, Task]


class Runner(Loop):
    """Puts tasks to judges within the budget, and stores each answer as it arrives."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.budget = Budget(workspace.max_calls)
        self.cut_short = False
        self.system_budget = Budget(part_of=self.budget)  # the calls to the system under test
        self.watch: Callable[[Judge, Task, Answer], None] | None = None  # sees every answer
        self._asks: dict[int, Ask] = {}  # by rater
        self._windows: dict[int, Window] = {}  # by rater
        self._pools: dict[str, Lookahead[Job, Answer]] = {}
        self._lookaheads: list[Lookahead[Any, Any]] = []  # the pools, and the system's
        self._spare = math.inf if self.budget.limit is None else 0  # answers that may go unused

    @property
    def needs_plan(self) -> bool:
        """Whether `plan` has any use, since listing all that a command might ask takes time."""
        return self.workspace.dry_run or self.budget.limit is not None

    @property
    def has_spare_calls(self) -> bool:
        """Whether `--max-calls` leaves more than the command could need."""
        return self._spare > sum(lookahead.unused for lookahead in self._lookaheads)

    @property
    def asks_ahead(self) -> bool:
        return self.workspace.config.ask_ahead and self.has_spare_calls

    def expect(self, *groups: TaskGroup, system_calls: int = 0) -> None:
        """On a dry run, stop here with the plan. A command that rates in stages names them all."""
        if self.workspace.dry_run:
            raise DryRun(plan_for(chain(*map(self._estimate, groups)), system_calls))

    def plan(self, *groups: TaskGroup, system_calls: int = 0) -> None:
        """`expect`, for a command that asks ahead.

        Only what `--max-calls` leaves beyond the plan may be wasted, so no waste costs a decision.
        """
        self.expect(*groups, system_calls=system_calls)
        if self.budget.limit is not None:
            most = system_calls + sum(len(g.judge.voters) for g in groups for _ in g.tasks)
            dearest = max((len(group.judge.voters) for group in groups), default=1)
            self._spare = (self.budget.limit - self.budget.calls - most) // dearest

    def rate(self, *groups: TaskGroup, likely: Sequence[TaskGroup] = ()) -> None:
        """Ask, and store each answer. Where `--max-calls` ends it early, `cut_short` is set.

        Connections that it leaves free go to their judge's `likely` tasks.
        """
        self.expect(*groups)
        sizes = [group.count for group in groups]
        total = None if None in sizes else sum(size or 0 for size in sizes)
        with progress(tr("Judging"), total) as advance:
            self.wait(self._rate([group.followed_by(likely) for group in groups], advance))

    def side_by_side(
        self, each: Sequence[Rounds[T]], likely: Sequence[TaskGroup] = (), in_step: bool = False
    ) -> list[T]:
        """Run several judges' rounds, and return what each found.

        Each goes at its own pace, unless they go `in_step`, where it matters who goes on first.
        Their `likely` tasks are those that follow unless a judge fails a test.
        """
        found: dict[int, T] = {}
        under_way: dict[Future[None], int] = {}
        total = 0

        def go_on(places: Iterable[int]) -> None:
            nonlocal total
            opened = {}
            for place in places:
                try:
                    group = replace(next(each[place]).followed_by(likely), sure=bool(likely))
                except StopIteration as end:
                    found[place] = end.value
                else:
                    self.expect(group)
                    total += group.count or 0
                    opened[place] = self.wait(self._opened([group], advance))
            under_way.update({self.begin(run()): place for place, run in opened.items()})

        with progress(tr("Judging"), lambda: total) as advance:
            go_on(range(len(each)))
            ready = []
            while under_way:
                (ended := first_done(under_way)).result()
                ready.append(under_way.pop(ended))
                if not (in_step and under_way):
                    go_on(sorted(ready))
                    ready.clear()
        return [found[place] for place in range(len(each))]

    def open_ahead(self, judge: Judge) -> bool:
        """Open a judge before its first round, if tasks can be offered to it, and say whether."""
        if not self.asks_ahead or any(map(_may_run_alone, judge.voters)):
            return False
        self.wait(self._pool(TaskGroup(judge, NO_OCCASION, ())))
        return True

    def offer(self, judge: Judge, tasks: Iterable[Task]) -> None:
        """From work on the loop, start tasks that a later round will probably need."""
        if pool := self._pools.get(judge.name):
            keys = RatingKeys(judge, NO_OCCASION, self.workspace.rater(judge))
            pool.offer((keys, task) for task in tasks)

    def withdraw(self, judge: Judge) -> None:
        """From work on the loop, start no more of what was offered."""
        if pool := self._pools.get(judge.name):
            pool.withdraw()

    async def keep_open(self, connection: AbstractAsyncContextManager[T]) -> T:
        return await self._connections.enter_async_context(connection)

    def lookahead(
        self,
        work: Callable[[T], Awaitable[R]],
        key: Callable[[T], Hashable],
        most: int,
        width: Callable[[], int],
    ) -> Lookahead[T, R]:
        """A `Lookahead` that keeps to this runner's spare calls, and ends with it."""
        made = Lookahead(work, key, most, lambda: width() if self.asks_ahead else 0)
        self._lookaheads.append(made)
        self._connections.push_async_callback(made.close)
        return made

    def awaits(self, judge: Judge, occasion: int) -> bool:
        """Whether calls of that occasion are paid for, and their answers still to come."""
        return False

    def with_usage(self, report: AnyReport) -> AnyReport:
        """`report` with what this runner spent."""
        spent, system = self.budget, self.system_budget.calls
        tokens = TokenUsage(input=spent.input_tokens, output=spent.output_tokens)
        calls = {"calls": spent.calls - system, "system_calls": system}
        usage = calls | {"tokens": tokens, "cost": spent.cost}
        return report.model_copy(update=usage | {"cut_short": self.cut_short})

    async def _rate(self, groups: Sequence[TaskGroup], advance: Advance) -> None:
        """Run the judges side by side, each within its own concurrency."""
        pools = dict.fromkeys(group.pool for group in groups)
        opened = [await self._opened([g for g in groups if g.pool == p], advance) for p in pools]
        await together(*(run() for run in opened))

    async def _opened(
        self, groups: Sequence[TaskGroup], advance: Advance
    ) -> Callable[[], Coroutine[Any, Any, None]]:
        """Open one judge, and give what rates its `groups`.

        A missing key must show before any judge is paid, and only if there is work for it.
        """
        jobs, pool = self._jobs(groups, advance), None
        then = [later for group in groups for later in group.then]
        if first := next(jobs, None):
            with _errors_of(groups[0]):
                for group in {id(g.judge): g for g in (*groups, *then)}.values():
                    pool = await self._pool(group)

        def save(rows: list[dict[str, Any]]) -> None:
            self.workspace.store.ratings.append(rows)
            advance(len(rows))

        async def run() -> None:
            if first and pool:
                likely = self._jobs(then, lambda _: None) if then and self.asks_ahead else None
                ordered = pool.round(chain([first], jobs), likely, groups[0].sure)
                with _errors_of(groups[0]):
                    complete = await run_jobs(ordered, partial(_row, pool), save, pool.most)
                    self.cut_short |= not complete

        return run

    async def _pool(self, group: TaskGroup) -> Lookahead[Job, Answer]:
        """Open the group's judge, and give what shares out its connections."""
        judge = group.judge
        await self._connect(judge, self.workspace.rater(judge))
        if group.pool not in self._pools:
            most = judge.config.most_at_once
            models = [
                self._windows[self.workspace.rater(v)] for v in judge.voters if v.config.model
            ]
            free = 0 if any(map(_may_run_alone, judge.voters)) else most

            def width() -> int:
                return min([free, *(window.size for window in models)])

            self._pools[group.pool] = self.lookahead(self._answer, _question, most, width)
        return self._pools[group.pool]

    async def _answer(self, job: Job) -> Answer:
        keys, task = job
        ask = await self._connect(keys.judge, keys.rater)
        answer = keys.judge.automatic_failure(task) or await ask(task)
        if task.borrows_text:  # a purge of the other output would not find it quoted here
            answer.reason = answer.raw = None
        if self.watch:
            self.watch(keys.judge, task, answer)
        return answer

    async def _connect(self, judge: Judge, rater: int) -> Ask:
        if rater in self._asks:
            return self._asks[rater]
        if isinstance(judge, Panel):
            asks = [await self._connect(m, self.workspace.rater(m)) for m in judge.members]
            self._asks[rater] = voting(judge, asks)
        else:
            self._windows[rater] = window = window_for(judge.config)
            opening = asking(judge, self.budget, self.workspace.cluster, window)
            self._asks[rater] = await self.keep_open(opening)
        return self._asks[rater]

    def _jobs(self, groups: Iterable[TaskGroup], advance: Advance) -> Iterator[Job]:
        """The tasks that the store has no answer to."""
        for group in groups:
            keys = RatingKeys(group.judge, group.occasion, self.workspace.rater(group.judge))
            filled = self.workspace.store.ratings.filled(keys.occasion, keys.rater)
            for task in group.tasks:
                if task.slot in filled:
                    advance(1)
                else:
                    yield keys, task

    def _estimate(
        self, group: TaskGroup
    ) -> Iterator[tuple[str, JudgeConfig, Iterator[Prompt | None]]]:
        """The most that a group could ask: of a panel, every member."""
        judge = group.judge
        tasks = (
            t for _, t in self._jobs([group], lambda _: None) if not judge.automatic_failure(t)
        )
        for voter, its_tasks in zip(judge.voters, tee(tasks, len(judge.voters)), strict=True):
            yield judge.name, voter.config, _prompts(voter, its_tasks)


def _may_run_alone(judge: Judge) -> bool:
    """Whether its calls may take turns whatever `most_at_once` is, so no connection is free."""
    return bool(judge.function) and "concurrency" not in judge.config.model_fields_set


@contextmanager
def _errors_of(group: TaskGroup) -> Iterator[None]:
    try:
        yield
    except KijunError as error:
        if group.on_error is None:
            raise
        group.on_error(error)


def _question(job: Job) -> Hashable:
    """What a job asks, wherever its output is stored. An answer asked ahead serves only once."""
    keys, task = job
    return keys.rater, task.output.digest, task.step, task.presentation, task.repeat


async def _row(lookahead: Lookahead[Job, Answer], job: Job) -> dict[str, Any]:
    keys, task = job
    return keys.row(task.slot, await lookahead.do(job))


def _prompts(judge: Judge, tasks: Iterable[Task]) -> Iterator[Prompt | None]:
    return (None if judge.function else judge.prompt(task) for task in tasks)
