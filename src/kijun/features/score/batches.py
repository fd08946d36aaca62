"""Rating through the providers' batch APIs, which are cheaper and may take a day.

The store remembers each batch from its submission until its results are in, so a restarted command
waits for the same batch. What a batch leaves undone goes into another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.replies import read_reply
from kijun.core.runner.concurrency import together
from kijun.core.runner.runner import RatingKeys, Runner, TaskGroup
from kijun.providers import connect
from kijun.providers.batches import Batches
from kijun.providers.failures import Failure
from kijun.providers.provider import Result
from kijun.records.calls import BudgetSpent, Prompt
from kijun.records.ratings import Answer, Slot
from kijun.render.progress import Advance
from kijun.store import Store
from kijun.store.documents import DocumentKind
from kijun.store.runs import pages


@dataclass(frozen=True, slots=True)
class SavedBatch:
    id: str
    format: int = 1


SUBMITTED = DocumentKind("batch submitted", SavedBatch)
COLLECTED = DocumentKind("batch collected", SavedBatch)


class BatchRunner(Runner):
    """For outputs as they are stored. Function judges are called as usual."""

    def awaits(self, judge: Judge, occasion: int) -> bool:
        seat = RatingKeys(judge, occasion, self.workspace.rater(judge))
        return bool(_pending(self.workspace.store, seat))

    async def _rate(self, sittings: Sequence[TaskGroup], advance: Advance) -> None:
        errands = []
        for sitting in (s for s in sittings if not s.judge.function):
            judge = sitting.judge
            if slots := {task.slot for _, task in self._jobs([sitting], advance)}:
                api = await self._connections.enter_async_context(connect(judge.name, judge.config))
                seat = RatingKeys(judge, sitting.occasion, self.workspace.rater(judge))
                batches = Batches(api, self.budget)
                errands.append(_Errand(self.workspace.store, seat, batches, slots, advance))
        live = super()._rate([s for s in sittings if s.judge.function], advance)
        await together(live, *(errand.run() for errand in errands))
        self.cut_short |= any(errand.open for errand in errands)


class _Errand:
    """Gets one sitting's `open` slots answered, or as many as the budget allows."""

    def __init__(
        self, store: Store, seat: RatingKeys, batches: Batches, slots: set[Slot], advance: Advance
    ) -> None:
        self.open = slots
        self._store, self._seat, self._batches, self._advance = store, seat, batches, advance
        self._failed: dict[Slot, Failure] = {}
        self._spent = False

    async def run(self) -> None:
        for batch in _pending(self._store, self._seat):
            if await self._batches.exists(batch):
                await self._collect(batch)
        for _ in range(1 + self._seat.judge.config.retries):
            if not self.open or self._spent:
                return
            self._failed.clear()
            for batch in await self._submit():
                await self._collect(batch)
            self._settle(everything=False)
        self._settle(everything=True)
        if self.open and not self._spent:
            raise self._batches.unfinished(len(self.open))

    def _note(self, kind: DocumentKind[SavedBatch], batch: str) -> None:
        self._store.documents.save(kind, _topic(self._seat), SavedBatch(batch))

    async def _submit(self) -> list[str]:
        submitted = []
        async for batch in self._batches.submit(self._requests()):
            self._note(SUBMITTED, batch)
            submitted.append(batch)
        return submitted

    def _requests(self) -> Iterator[tuple[str, Prompt]]:
        judge = self._seat.judge
        for page in pages(sorted(self.open)):
            outputs = {o.key: o for o in self._store.runs.fetch(slot[0] for slot in page)}
            for slot in page:
                task = Task(outputs[slot[0]], *slot[1:])
                if answer := judge.automatic_failure(task):
                    self._save({slot: answer})
                    continue
                try:
                    self._batches.budget.spend()
                except BudgetSpent:
                    self._spent = True
                    return
                yield _name(slot), judge.prompt(task)

    async def _collect(self, batch: str) -> None:
        ending = await self._batches.wait_for(batch)
        slots = {_name(slot): slot for slot in self.open}
        for page in pages(await self._batches.results(ending)):
            self._take({slots[name]: result for name, result in page if name in slots})
        self._note(COLLECTED, batch)
        self._batches.require_not_aborted(ending)

    def _take(self, results: dict[Slot, Result]) -> None:
        answers = {}
        for slot, result in results.items():
            if isinstance(result, Answer):
                answers[slot] = read_reply(result, self._seat.judge.criterion)
            elif result.about_the_text:
                answers[slot] = result.as_answer()
            else:
                self._failed[slot] = result
        self._save(answers)

    def _settle(self, everything: bool) -> None:
        """A failure is its row's own only where the model has answered other rows."""
        works = self._store.ratings.served(self._seat.rater, [self._seat.occasion])
        for failure in self._failed.values():
            if failure.about_every_call or not works:
                raise self._batches.access.stop(failure)
        final = {s: f for s, f in self._failed.items() if everything or not f.transient}
        self._save({slot: failure.as_answer() for slot, failure in final.items()})

    def _save(self, answers: dict[Slot, Answer]) -> None:
        rows: list[dict[str, Any]] = [
            self._seat.row(slot, answer) for slot, answer in answers.items() if slot in self.open
        ]
        if rows:
            self._store.ratings.append(rows)
            self.open.difference_update(answers)
            self._advance(len(rows))


def _pending(store: Store, seat: RatingKeys) -> list[str]:
    submitted, collected = (
        {d.body.id for d in store.documents.newest(kind, _topic(seat), None)}
        for kind in (SUBMITTED, COLLECTED)
    )
    return sorted(submitted - collected)


def _topic(seat: RatingKeys) -> str:
    return f"occasion {seat.occasion}, rater {seat.rater}"


def _name(slot: Slot) -> str:
    return "_".join(map(str, slot))
