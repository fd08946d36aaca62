"""The one runner: async inside, behind a synchronous API. It makes calls and counts them."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import chain, tee
from typing import Any, TypeVar

from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.panel import Panel
from kijun.core.runner.calls import Ask, asking
from kijun.core.runner.concurrency import Loop, run_jobs, together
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


@dataclass(frozen=True, slots=True)
class TaskGroup:
    """Tasks for one judge on one occasion. Those that the store already holds are skipped."""

    judge: Judge
    occasion: int
    tasks: Iterable[Task]
    size: int | None = None  # how many, where `tasks` is lazy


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
            jobs = self._jobs([g for g in groups if g.judge.name == name], advance)
            # A missing key must show before any judge is paid, and only if there is work for it.
            if first := next(jobs, None):
                await self._connect(judge, first[0].rater)
                queues.append((chain([first], jobs), judge.config.most_at_once))
        complete = await together(*(run_jobs(jobs, self._work, save, n) for jobs, n in queues))
        self.cut_short |= not all(complete)

    async def _work(self, job: Job) -> dict[str, Any]:
        keys, task = job
        ask = await self._connect(keys.judge, keys.rater)
        answer = keys.judge.automatic_failure(task) or await ask(task)
        if task.borrows_text:  # a purge of the other output would not find it quoted here
            answer.reason = answer.raw = None
        return keys.row(task.slot, answer)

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


def _prompts(judge: Judge, tasks: Iterable[Task]) -> Iterator[Prompt | None]:
    return (None if judge.function else judge.prompt(task) for task in tasks)
