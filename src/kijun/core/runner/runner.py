"""The one runner: async inside, behind a synchronous API. It makes calls and counts them."""

from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, tee
from typing import Any, TypeVar

from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.panel import Panel
from kijun.core.runner.calls import Ask, asking
from kijun.core.runner.concurrency import Loop, run_jobs, together
from kijun.core.runner.lookahead import Lookahead
from kijun.core.runner.plan import DryRun, plan_for
from kijun.core.runner.voting import voting
from kijun.core.workspace import Workspace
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
        self.system_calls = 0  # those in the budget that went to the system under test
        self._asks: dict[int, Ask] = {}  # by rater
        self._lookaheads: dict[int, Lookahead[Job, Answer]] = {}  # by rater

    def expect(self, *groups: TaskGroup, system_calls: int = 0) -> None:
        """On a dry run, stop here with the plan. A command that rates in stages names them all."""
        if self.workspace.dry_run:
            raise DryRun(plan_for(chain(*map(self._estimate, groups)), system_calls))

    def rate(self, *groups: TaskGroup) -> None:
        """Ask, and store each answer. Where `--max-calls` ends it early, `cut_short` is set."""
        self.expect(*groups)
        sizes = [len(g.tasks) if isinstance(g.tasks, Sized) else g.size for g in groups]
        total = None if None in sizes else sum(size or 0 for size in sizes)
        with progress(tr("Judging"), total) as advance:
            self.wait(self._rate(groups, advance))

    def side_by_side(self, each: Sequence[Rounds[T]], likely: Sequence[TaskGroup] = ()) -> list[T]:
        """Run several judges' rounds together, and return what each found.

        Connections that a round leaves free go to its judge's `likely` tasks.
        """
        found: dict[int, T] = {}
        while len(found) < len(each):
            groups = []
            for place in sorted(set(range(len(each))).difference(found)):
                try:
                    group = next(each[place])
                except StopIteration as end:
                    found[place] = end.value
                else:
                    then = [later for later in likely if later.judge.name == group.judge.name]
                    groups.append(replace(group, then=then))
            if groups:
                self.rate(*groups)
        return [found[place] for place in range(len(each))]

    def ask_ahead(self, group: TaskGroup) -> None:
        """From work on the loop, start tasks that a later round will probably need."""
        lookahead = self._lookaheads.get(self.workspace.rater(group.judge))
        if lookahead and (jobs := self._likely(group.judge, [group])):
            lookahead.offer(jobs)

    def awaits(self, judge: Judge, occasion: int) -> bool:
        """Whether calls of that occasion are paid for, and their answers still to come."""
        return False

    def with_usage(self, report: AnyReport) -> AnyReport:
        """`report` with what this runner spent."""
        spent = self.budget
        tokens = TokenUsage(input=spent.input_tokens, output=spent.output_tokens)
        calls = {"calls": spent.calls - self.system_calls, "system_calls": self.system_calls}
        usage = calls | {"tokens": tokens, "cost": spent.cost}
        return report.model_copy(update=usage | {"cut_short": self.cut_short})

    async def _rate(self, groups: Sequence[TaskGroup], advance: Advance) -> None:
        """Run the judges side by side, each within its own concurrency."""

        def save(rows: list[dict[str, Any]]) -> None:
            self.workspace.store.ratings.append(rows)
            advance(len(rows))

        queues = []
        for name, judge in {group.judge.name: group.judge for group in groups}.items():
            own = [group for group in groups if group.judge.name == name]
            jobs = self._jobs(own, advance)
            # A missing key must show before any judge is paid, and only if there is work for it.
            if first := next(jobs, None):
                lookahead = await self._lookahead(judge, first[0].rater)
                likely = self._likely(judge, [later for group in own for later in group.then])
                jobs = lookahead.round(chain([first], jobs), likely)
                queues.append((jobs, partial(_row, lookahead), judge.config.most_at_once))
        complete = await together(*(run_jobs(jobs, work, save, n) for jobs, work, n in queues))
        self.cut_short |= not all(complete)

    def _likely(self, judge: Judge, then: Sequence[TaskGroup]) -> Iterator[Job] | None:
        """What may be asked ahead. Under `--max-calls`, a wasted call could cost the decision."""
        if not then or self.budget.limit is not None or not all(map(_is_steady, judge.voters)):
            return None
        return self._jobs(then, lambda _: None)

    async def _lookahead(self, judge: Judge, rater: int) -> Lookahead[Job, Answer]:
        if rater not in self._lookaheads:
            await self._connect(judge, rater)
            self._lookaheads[rater] = Lookahead(self._answer, _question, judge.config.most_at_once)
            self._connections.push_async_callback(self._lookaheads[rater].close)
        return self._lookaheads[rater]

    async def _answer(self, job: Job) -> Answer:
        keys, task = job
        ask = await self._connect(keys.judge, keys.rater)
        answer = keys.judge.automatic_failure(task) or await ask(task)
        if task.borrows_text:  # a purge of the other output would not find it quoted here
            answer.reason = answer.raw = None
        return answer

    async def _connect(self, judge: Judge, rater: int) -> Ask:
        if rater in self._asks:
            return self._asks[rater]
        if isinstance(judge, Panel):
            asks = [await self._connect(m, self.workspace.rater(m)) for m in judge.members]
            self._asks[rater] = voting(judge, asks)
        else:
            opening = asking(judge, self.budget, self.workspace.cluster)
            self._asks[rater] = await self._connections.enter_async_context(opening)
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


def _is_steady(judge: Judge) -> bool:
    """Whether `most_at_once` calls really run at once. If fewer do, no connection is free."""
    config = judge.config
    may_run_alone = judge.function and "concurrency" not in config.model_fields_set
    return not may_run_alone and config.concurrency != "auto"


def _question(job: Job) -> Hashable:
    """What a job asks, wherever its output is stored. An answer asked ahead serves only once."""
    keys, task = job
    return keys.rater, task.output.digest, task.step, task.presentation, task.repeat


async def _row(lookahead: Lookahead[Job, Answer], job: Job) -> dict[str, Any]:
    keys, task = job
    return keys.row(task.slot, await lookahead.do(job))


def _prompts(judge: Judge, tasks: Iterable[Task]) -> Iterator[Prompt | None]:
    return (None if judge.function else judge.prompt(task) for task in tasks)
