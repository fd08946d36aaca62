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
from kijun.providers.sdk import BatchEnding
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
    """A runner that sends stored outputs to models in batches. The rest are asked as usual."""

    def awaits(self, judge: Judge, occasion: int) -> bool:
        """Whether a batch of this occasion has yet to be collected."""
        keys = RatingKeys(judge, occasion, self.workspace.rater(judge))
        return bool(_pending(self.workspace.store, keys))

    async def _rate(self, groups: Sequence[TaskGroup], advance: Advance) -> None:
        jobs = []
        for group in (s for s in groups if s.judge.config.model):
            judge = group.judge
            if slots := {job.task.slot for job in self._jobs([group], advance)}:
                provider = await self.pools.keep_open(connect(judge.name, judge.config))
                keys = RatingKeys(judge, group.occasion, self.workspace.rater(judge))
                batches = Batches(provider, self.budget)
                jobs.append(_BatchJob(self.workspace.store, keys, batches, slots, advance))
        live = super()._rate([s for s in groups if not s.judge.config.model], advance)
        await together(live, *(job.run() for job in jobs))
        self.cut_short |= any(job.unfilled for job in jobs)


class _BatchJob:
    """Gets one task group's slots answered, or as many as the budget allows."""

    def __init__(
        self, store: Store, keys: RatingKeys, batches: Batches, slots: set[Slot], advance: Advance
    ) -> None:
        self.unfilled = slots
        self._store, self._keys, self._batches, self._advance = store, keys, batches, advance
        self._failed: dict[Slot, Failure] = {}
        self._spent = False
        self._most = len(slots)  # calls that the provider lets wait at once, as far as is known

    async def run(self) -> None:
        for batch in _pending(self._store, self._keys):
            if await self._batches.exists(batch):
                await self._collect(batch)
        for _ in range(1 + self._keys.judge.config.retries):
            if not self.unfilled or self._spent:
                return
            self._failed.clear()
            await self._ask_for_all()
            self._record_failures(last_try=False)
        self._record_failures(last_try=True)
        if self.unfilled and not self._spent:
            raise self._batches.unfinished(len(self.unfilled))

    def _remember(self, kind: DocumentKind[SavedBatch], batch: str) -> None:
        self._store.documents.save(kind, _topic(self._keys), SavedBatch(batch))

    async def _ask_for_all(self) -> None:
        """Try each slot once: all together, or in ever smaller parts if the queue is too short."""
        waiting = sorted(self.unfilled)
        while waiting and not self._spent:
            part = waiting[: self._most]
            endings = [await self._collect(batch) for batch in await self._submit(part)]
            if refused := next((ending for ending in endings if ending.queue_full), None):
                if len(part) == 1:
                    self._batches.require_not_aborted(refused)
                self._most, self._spent = (len(part) + 1) // 2, False
                waiting = [s for s in waiting if s in self.unfilled and s not in self._failed]
            else:
                del waiting[: len(part)]

    async def _submit(self, slots: list[Slot]) -> list[str]:
        submitted = []
        async for batch in self._batches.submit(self._requests(slots)):
            self._remember(SUBMITTED, batch)
            submitted.append(batch)
        return submitted

    def _requests(self, slots: list[Slot]) -> Iterator[tuple[str, Prompt]]:
        judge = self._keys.judge
        for page in pages(slots):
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
                yield _request_name(slot), judge.prompt(task)

    async def _collect(self, batch: str) -> BatchEnding:
        ending = await self._batches.wait_for(batch)
        slots = {_request_name(slot): slot for slot in self.unfilled}
        results = await self._batches.results(ending)
        for page in pages(results or []):
            self._read_results({slots[name]: result for name, result in page if name in slots})
        self._remember(COLLECTED, batch)
        if results is None:
            raise self._batches.expired(batch)
        if not ending.queue_full:
            self._batches.require_not_aborted(ending)
        return ending

    def _read_results(self, results: dict[Slot, Result]) -> None:
        answers = {}
        for slot, result in results.items():
            if isinstance(result, Answer):
                answers[slot] = read_reply(result, self._keys.judge.criterion)
            elif result.about_the_text:
                answers[slot] = result.as_answer()
            else:
                self._failed[slot] = result
        self._save(answers)

    def _record_failures(self, last_try: bool) -> None:
        """Store failed rows as unanswered, or stop if the model has answered no row at all."""
        works = self._store.ratings.served(self._keys.rater, [self._keys.occasion])
        for failure in self._failed.values():
            if failure.about_every_call or not works:
                raise self._batches.access.stop(failure)
        final = {s: f for s, f in self._failed.items() if last_try or not f.transient}
        self._save({slot: failure.as_answer() for slot, failure in final.items()})

    def _save(self, answers: dict[Slot, Answer]) -> None:
        rows: list[dict[str, Any]] = [
            self._keys.row(slot, answer)
            for slot, answer in answers.items()
            if slot in self.unfilled
        ]
        if rows:
            self._store.ratings.append(rows)
            self.unfilled.difference_update(answers)
            self._advance(len(rows))


def _pending(store: Store, keys: RatingKeys) -> list[str]:
    """The ids of the batches that were submitted and not yet collected."""
    submitted, collected = (
        {d.body.id for d in store.documents.newest(kind, _topic(keys), None)}
        for kind in (SUBMITTED, COLLECTED)
    )
    return sorted(submitted - collected)


def _topic(keys: RatingKeys) -> str:
    return f"occasion {keys.occasion}, rater {keys.rater}"


def _request_name(slot: Slot) -> str:
    return "_".join(map(str, slot))
