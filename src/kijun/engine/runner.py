"""The one runner: async inside, behind a synchronous API. It makes calls and counts them."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Iterator, Sequence, Sized
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeVar

from kijun.analysis.plan import DryRun, plan_for
from kijun.engine.asking import Ask, asking
from kijun.engine.progress import Advance, progress
from kijun.engine.pump import pump
from kijun.engine.workspace import Workspace
from kijun.raters.judges import Judge, Task
from kijun.records.calls import Budget, Prompt
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import Answer
from kijun.render.report import Report, Tokens

T = TypeVar("T")
AnyReport = TypeVar("AnyReport", bound=Report)


@dataclass(frozen=True, slots=True)
class Sitting:
    """Tasks for one judge on one occasion. Those that the store already holds are skipped."""

    judge: Judge
    occasion: int
    tasks: Iterable[Task]
    size: int | None = None  # how many, where `tasks` is lazy


class Runner:
    """Its event loop has a thread of its own, so that it also works inside a notebook's."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.budget = Budget(workspace.max_calls)
        self.cut_short = False
        self._spent: dict[str, tuple[Judge, int, int]] = {}
        self._asks: dict[tuple[str, str], Ask] = {}
        self._connections = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.wait(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def expect(self, *sittings: Sitting) -> None:
        """On a dry run, stop here with the plan. A verb that rates in stages names them all."""
        if self.workspace.dry_run:
            raise DryRun(plan_for([self._estimate(sitting) for sitting in sittings]))

    def rate(self, *sittings: Sitting) -> None:
        """Ask, and store each answer. Where `--max-calls` ends it early, `cut_short` is set."""
        self.expect(*sittings)
        sizes = [len(s.tasks) if isinstance(s.tasks, Sized) else s.size for s in sittings]
        total = None if None in sizes else sum(size or 0 for size in sizes)
        with progress("Judging", total) as advance:
            self.wait(self._rate(sittings, advance))

    def bill(self, report: AnyReport) -> AnyReport:
        """`report` with what this runner spent."""
        spent = self._spent.values()
        costs = [j.config.price.of(read, wrote) for j, read, wrote in spent if j.config.price]
        tokens = Tokens(input=sum(s[1] for s in spent), output=sum(s[2] for s in spent))
        usage = {"calls": self.budget.calls, "tokens": tokens, "cut_short": self.cut_short}
        return report.model_copy(update=usage | {"cost": sum(costs) if costs else None})

    async def _rate(self, sittings: Sequence[Sitting], advance: Advance) -> None:
        """Judges work side by side, each within its own concurrency."""

        async def in_turn(name: str) -> None:
            for sitting in sittings:
                if sitting.judge.name == name:
                    await self._sit(sitting, advance)

        await asyncio.gather(*map(in_turn, {sitting.judge.name for sitting in sittings}))

    async def _sit(self, sitting: Sitting, advance: Advance) -> None:
        judge = sitting.judge
        made_by = {
            "occasion": sitting.occasion,
            "rater": self.workspace.rater(judge),
            "criterion": judge.criterion_name,
        }

        async def work(task: Task) -> dict[str, Any]:
            answer = judge.foregone(task) or judge.as_stored(task, await ask(task))
            self._count(judge, answer)
            slot = zip(("output", "step", "presentation", "repeat"), task.slot, strict=True)
            return made_by | dict(slot) | {name: getattr(answer, name) for name in answer.__slots__}

        def save(rows: list[dict[str, Any]]) -> None:
            self.workspace.store.ratings.append(rows)
            advance(len(rows))

        # Connecting needs a key and a slow import, which a run with nothing left to ask does not.
        tasks = self._open_tasks(sitting, advance)
        if (first := next(tasks, None)) is not None:
            ask = await self._connect(judge)
            if not await pump(chain([first], tasks), work, save, judge.config.concurrency):
                self.cut_short = True

    async def _connect(self, judge: Judge) -> Ask:
        key = (judge.name, judge.digest)
        if key not in self._asks:
            self._asks[key] = await self._connections.enter_async_context(
                asking(judge, self.budget)
            )
        return self._asks[key]

    def _open_tasks(self, sitting: Sitting, advance: Advance) -> Iterator[Task]:
        rater = self.workspace.rater(sitting.judge)
        filled = self.workspace.store.ratings.filled(sitting.occasion, rater)
        for task in sitting.tasks:
            if task.slot in filled:
                advance(1)
            else:
                yield task

    def _estimate(self, sitting: Sitting) -> tuple[str, JudgeConfig, Iterator[Prompt | None]]:
        judge = sitting.judge
        tasks = (t for t in self._open_tasks(sitting, lambda _: None) if not judge.foregone(t))
        return (
            judge.name,
            judge.config,
            (None if judge.function else judge.prompt(t) for t in tasks),
        )

    def _count(self, judge: Judge, answer: Answer) -> None:
        _, read, wrote = self._spent.get(judge.name, (judge, 0, 0))
        self._spent[judge.name] = (judge, read + answer.input_tokens, wrote + answer.output_tokens)

    async def _close(self) -> None:
        """Cancel what an error or Ctrl-C left running, which saves the answers that it holds."""
        running = asyncio.all_tasks() - {asyncio.current_task()}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        await self._connections.aclose()
