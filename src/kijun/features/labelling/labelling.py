"""Labelling and ruling: everything that people do to the store from a browser."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import polars as pl

from kijun.core.agents import steps
from kijun.core.ratings.label_order import draw_at_random
from kijun.core.workspace import Workspace
from kijun.features.labelling.calibrations import Calibrations, CriterionSummary, LabelCache
from kijun.features.labelling.queues import QueueChoice, QueueState, Subject
from kijun.records.criteria import Criterion
from kijun.records.outputs import Output, Run
from kijun.records.ratings import WHOLE, Queue, subject_frame
from kijun.store.browsing import Browsing

T = TypeVar("T")
_SLOW = 0.5  # seconds; after work this long, the machine gets as long again for other things
_UNDOS = 100
_NEEDS = {"output": {"output", "messages"}, "pair": {"output_a"}, "step": {"messages"}}


class BackgroundResult(Generic[T]):
    """Runs `work` in the background whenever the version of its inputs has changed."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._worker, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._job: Future[None] | None = None
        self._done: tuple[T, Hashable] | None = None
        self._rested = 0.0

    def get(self, version: Hashable, timeout: float) -> tuple[T, bool]:
        """The result, and whether it is up to date. Only the first is waited for without end.

        With no `timeout`, no work is begun that would compete with the caller's own.
        """
        deadline = time.monotonic() + timeout
        while self._done is None or (timeout and self._done[1] != version):
            if self._rested > deadline:
                break
            time.sleep(max(0, self._rested - time.monotonic()))
            with self._lock:
                if self._job is None or self._job.done():
                    self._job = self._worker.submit(self._run, version)
                job = self._job
            if not wait([job], self._done and max(0, deadline - time.monotonic())).done:
                break
            job.result()
        assert self._done is not None
        return self._done[0], self._done[1] == version

    def _run(self, version: Hashable) -> None:
        began = time.monotonic()
        self._done = self._work(), version
        if (took := time.monotonic() - began) > _SLOW:
            self._rested = time.monotonic() + took


@dataclass(frozen=True, slots=True)
class _Action:
    subject: Subject
    replaced: pl.DataFrame | None  # the person's earlier label, if any; None for a skip


class Labelling:
    """A project's queues, labels and rulings, shared by everyone who uses one server."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store = workspace, workspace.store
        self.criteria = workspace.config.criteria
        self.browsing, self.cache = Browsing(self.store.database), LabelCache(self.store)
        self._summaries = BackgroundResult(Calibrations(workspace, self.cache).all)
        self._lock = threading.RLock()
        self._states: dict[QueueChoice, QueueState] = {}
        self._actions: dict[tuple[str, QueueChoice], deque[_Action]] = defaultdict(
            lambda: deque(maxlen=_UNDOS)
        )
        self._keys: dict[int, pl.Series] = {}
        self._draws: dict[tuple[int, int], pl.Series] = {}
        self._purged: set[int] = set()
        self._numbers: dict[tuple[str, int], list[int]] = {}

    def summaries(self, timeout: float) -> tuple[dict[str, CriterionSummary], bool]:
        """By criterion, and whether they include the newest ratings after `timeout` seconds."""
        return self._summaries.get(self.cache.version, timeout)

    def runs_for(self, criterion: Criterion) -> list[Run]:
        """The runs that can be labelled under it, newest first."""
        own = (run for run in self.cache.runs[::-1] if run.role not in ("anchors", "baseline"))
        return [run for run in own if _NEEDS[criterion.subject] & set(run.columns)]

    def run(self, key: int | None) -> Run | None:
        return next((run for run in self.cache.runs if run.key == key), None)

    def keys(self, run: Run) -> pl.Series:
        if run.key not in self._keys:
            self._keys[run.key] = self.browsing.keys(run)
        return self._keys[run.key]

    def output(self, key: int) -> Output | None:
        return next(self.store.runs.fetch([key]), None)

    def steps(self, criterion: str, key: int) -> list[int]:
        """Which of an output's steps the criterion asks about. A purged output has none."""
        asked = self.criteria[criterion]
        if asked.subject != "step":
            return [WHOLE] if self.output(key) else []
        if (criterion, key) not in self._numbers:
            output = self.output(key)
            self._numbers[criterion, key] = steps.numbers(output, asked.steps) if output else []
        return self._numbers[criterion, key]

    def asks(self, criterion: str, subject: Subject) -> bool:
        """Whether this subject can be labelled under the criterion."""
        run = self.run(self.browsing.run_of(subject[0]))
        fits = run in self.runs_for(self.criteria[criterion])
        return fits and subject[1] in self.steps(criterion, subject[0])

    def purged(self, run: Run) -> bool:
        if run.key not in self._purged and not self.browsing.has_texts(run):
            self._purged.add(run.key)
        return run.key in self._purged

    def order(self, choice: QueueChoice) -> pl.DataFrame:
        """Subjects; or, under a step criterion, outputs whose steps are to be labelled in turn."""
        criterion, run = self.criteria[choice.criterion], self.run(choice.run)
        if run is None:
            keys = self.store.queues.frame("production", self.runs_for(criterion))["output"]
            keys = keys.reverse()
        elif self.purged(run):
            return subject_frame()
        else:
            keys = self._drawn(run)
        whole, order = criterion.subject != "step", keys.to_frame()
        if whole:
            order = order.with_columns(step=pl.lit(WHOLE, pl.Int64))
        if not (run and choice.queue == "informative"):
            return order
        rated = self.summaries(0)[0][choice.criterion].informative.get(run.name)
        if rated is None or not whole:
            return order if rated is None else rated
        return pl.concat([rated, order.filter(~pl.col("output").is_in(rated["output"].implode()))])

    def next(self, person: str, choice: QueueChoice) -> Subject | None:
        order = self.order(choice)
        with self._lock:
            return self.state(choice).next(person, order, self.cache.under(choice.criterion))

    def state(self, choice: QueueChoice) -> QueueState:
        new = QueueState(choice.queue, partial(self.steps, choice.criterion))
        return self._states.setdefault(choice, new)

    def label(
        self, person: str, choice: QueueChoice, subject: Subject, label: str, note: str
    ) -> None:
        with self._lock:
            before = self.labels_on(choice.criterion, subject).filter(rater=person, ruling=False)
            queue = self._queue(person, choice, subject, before)
            self._store(person, choice.criterion, subject, label, note, queue, before)
            self.state(choice).release(person)
            self._remember(person, choice, _Action(subject, before))

    def skip(self, person: str, choice: QueueChoice, subject: Subject) -> None:
        with self._lock:
            self.state(choice).skip(person, subject)
            self._remember(person, choice, _Action(subject, None))

    def can_undo(self, person: str, choice: QueueChoice) -> bool:
        return bool(self._actions[person, choice])

    def undo(self, person: str, choice: QueueChoice) -> None:
        """Take back the person's last label or skip, and put its subject before them again."""
        with self._lock:
            if not self.can_undo(person, choice):
                return
            action = self._actions[person, choice].pop()
            if action.replaced is not None and action.replaced.height:
                self.store.ratings.add(action.replaced, "person")
            elif action.replaced is not None:
                self.withdraw(person, choice.criterion, action.subject, ruling=False)
            self.cache.refresh()
            self.state(choice).hold(person, action.subject)

    def rule(self, person: str, criterion: str, subject: Subject, label: str, reason: str) -> None:
        """Store a ruling, which decides the subject's verdict. Its labels stay as they are."""
        with self._lock:
            labels = self.labels_on(criterion, subject)
            queue: Queue = "random" if "random" in labels["queue"] else "curated"
            # The newest ruling wins, so an earlier one of theirs must not pass for this one.
            with self.store.database.write():
                self.withdraw(person, criterion, subject, ruling=True)
                self._store(person, criterion, subject, label, reason, queue, labels, ruling=True)

    def withdraw(self, person: str, criterion: str, subject: Subject, ruling: bool) -> None:
        rater, (output, step) = self.store.raters.key(person, "person"), subject
        slot = {"rater": rater, "criterion": criterion, "output": output, "step": step}
        self.store.ratings.withdraw({c: [v] for c, v in (slot | {"ruling": ruling}).items()})
        self.cache.reread([output])

    def labels_on(self, criterion: str, subject: Subject) -> pl.DataFrame:
        """Every label on one subject, with its note."""
        labels = self.store.ratings.frame(kind="person", outputs_in=[subject[0]])
        return labels.filter(criterion=criterion, step=subject[1])

    def _drawn(self, run: Run) -> pl.Series:
        sample = self.store.queues.frame("random", [run])["output"]
        if (known := (run.key, len(sample))) not in self._draws:  # a sample only grows
            self._draws[known] = draw_at_random(run, self.keys(run), sample)
        return self._draws[known]

    def _queue(
        self, person: str, choice: QueueChoice, subject: Subject, before: pl.DataFrame
    ) -> Queue:
        """The queue to store with a label. Only the draw makes it random; a correction keeps it."""
        if "random" in before["queue"]:
            return "random"
        offered = subject in self.state(choice).offered or subject == self.next(person, choice)
        return choice.queue if offered else "curated"

    def _store(
        self,
        person: str,
        criterion: str,
        subject: Subject,
        label: str,
        reason: str,
        queue: Queue,
        before: pl.DataFrame,
        ruling: bool = False,
    ) -> None:
        row = {"output": subject[0], "step": subject[1], "criterion": criterion, "rater": person}
        row |= {"label": label, "reason": reason or None, "queue": queue, "ruling": ruling}
        kind = before["kind"].first(ignore_nulls=True)
        self.store.ratings.add(pl.DataFrame([row | {"kind": kind}]), "person")

    def _remember(self, person: str, choice: QueueChoice, action: _Action) -> None:
        """Keep an action for undoing. A form that is sent twice is undone once."""
        actions = self._actions[person, choice]
        if not actions or actions[-1].subject != action.subject or actions[-1].replaced is None:
            actions.append(action)
