"""The one runner: async inside, behind a synchronous API. It makes calls and counts them."""

from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, tee
from typing import Any, TypeVar

from kijun.core.judges.judge import Judge, Task
from kijun.core.runner.concurrency import Loop, first_done, run_jobs, together
from kijun.core.runner.plan import DryRun, plan_for
from kijun.core.runner.pools import JudgeJob, Pool, Pools
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.calls import Budget, Prompt
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import Answer, Slot
from kijun.render.progress import Advance, progress
from kijun.render.report import Report, TokenUsage

AnyReport = TypeVar("AnyReport", bound=Report)
T = TypeVar("T")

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


class Runner(Loop):
    """Puts tasks to judges within the budget, and stores each answer as it arrives."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.budget = Budget(workspace.max_calls)
        self.cut_short = False
        self.system_budget = Budget(part_of=self.budget)  # the calls to the system under test
        self.pools = Pools(workspace, self.budget, self._connections)

    @property
    def needs_plan(self) -> bool:
        """Whether `plan` has any use, since listing all that a command might ask takes time."""
        return self.workspace.dry_run or self.budget.limit is not None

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
            self.pools.spare = (self.budget.limit - self.budget.calls - most) // dearest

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
        if takes_offers := self.pools.takes_offers(judge):
            self.wait(self.pools.open(judge))
        return takes_offers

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
                    pool = await self.pools.open(group.judge, group.pool)

        def save(rows: list[dict[str, Any]]) -> None:
            self.workspace.store.ratings.append(rows)
            advance(len(rows))

        async def run() -> None:
            if first and pool:
                ahead = then and self.pools.asks_ahead
                likely = self._jobs(then, lambda _: None) if ahead else None
                ordered = pool.round(chain([first], jobs), likely, groups[0].sure)
                with _errors_of(groups[0]):
                    complete = await run_jobs(ordered, partial(_row, pool), save, pool.most)
                    self.cut_short |= not complete

        return run

    def _jobs(self, groups: Iterable[TaskGroup], advance: Advance) -> Iterator[JudgeJob]:
        """The tasks that the store has no answer to."""
        for group in groups:
            rater = self.workspace.rater(group.judge)
            filled = self.workspace.store.ratings.filled(group.occasion, rater)
            for task in group.tasks:
                if task.slot in filled:
                    advance(1)
                else:
                    yield JudgeJob(group.judge, rater, task, group.occasion)

    def _estimate(
        self, group: TaskGroup
    ) -> Iterator[tuple[str, JudgeConfig, Iterator[Prompt | None]]]:
        """The most that a group could ask: of a panel, every member."""
        judge = group.judge
        missing = (job.task for job in self._jobs([group], lambda _: None))
        tasks = (task for task in missing if not judge.automatic_failure(task))
        for voter, its_tasks in zip(judge.voters, tee(tasks, len(judge.voters)), strict=True):
            yield judge.name, voter.config, _prompts(voter, its_tasks)


@contextmanager
def _errors_of(group: TaskGroup) -> Iterator[None]:
    try:
        yield
    except KijunError as error:
        if group.on_error is None:
            raise
        group.on_error(error)


async def _row(pool: Pool, job: JudgeJob) -> dict[str, Any]:
    return RatingKeys(job.judge, job.occasion, job.rater).row(job.task.slot, await pool.do(job))


def _prompts(judge: Judge, tasks: Iterable[Task]) -> Iterator[Prompt | None]:
    return (None if judge.function else judge.prompt(task) for task in tasks)
