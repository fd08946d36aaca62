"""Labelling and ruling: everything that people do to the store from a browser."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import get_args

import polars as pl

from kijun.core.agents import steps
from kijun.core.ratings.label_order import draw_at_random, second_opinions
from kijun.core.workspace import Workspace
from kijun.features.labelling.background import BackgroundResult
from kijun.features.labelling.calibrations import Calibrations, CriterionSummary
from kijun.features.labelling.label_cache import LabelCache
from kijun.features.labelling.memory import LabelKind, PersonMemory, Undoable
from kijun.features.labelling.queues import QueueChoice, QueueState, Subject, read_together
from kijun.features.rank import Ranking, rank_as_stored
from kijun.features.score import RunContent, RunResults, judges_on
from kijun.records.criteria import Criterion
from kijun.records.outputs import Output, Run
from kijun.records.ratings import SUBJECT, WHOLE, Queue, subject_frame
from kijun.store.browsing import Browsing

_RANKINGS = 16  # that are remembered
_NEEDS = {"output": {"output", "messages"}, "pair": {"output_a"}, "step": {"messages"}}


class Labelling:
    """A project's queues, labels and rulings, shared by everyone who uses one server."""

    def __init__(self, workspace: Workspace, earlier: "Labelling | None" = None) -> None:
        """`earlier` is the one that served until the config was edited."""
        self.workspace, self.store = workspace, workspace.store
        self.criteria = workspace.config.criteria
        self.browsing, self.cache = Browsing(self.store.database), LabelCache(self.store)
        self._summaries = BackgroundResult(Calibrations(workspace, self.cache).all)
        self._lock = threading.RLock()
        self._states: dict[QueueChoice, QueueState] = {}
        self.memories: dict[str, PersonMemory] = (
            earlier.memories if earlier else defaultdict(PersonMemory)
        )
        self._keys: dict[int, pl.Series] = {}
        self._draws: dict[tuple[int, int], pl.Series] = {}
        self._purged: set[int] = set()
        # Two runs' texts at most stay in memory.
        self._content = lru_cache(2)(
            lambda name, purges: RunContent(workspace, self.store.runs.get(name))
        )
        self._judges = lru_cache(2)(lambda content, judged: judges_on(content))
        self._results = lru_cache(2)(
            lambda content, version: RunResults(content, self._judges(content, self.cache.judged))
        )
        self._rankings = lru_cache(_RANKINGS)(
            lambda names, version: rank_as_stored(workspace, [*map(self.store.runs.get, names)])
        )
        self._steps: dict[tuple[str, int], list[int]] = {}

    def summaries(self, timeout: float) -> tuple[dict[str, CriterionSummary], bool]:
        """By criterion, and whether they include the newest ratings after `timeout` seconds."""
        return self._summaries.get(self.cache.version, timeout)

    def runs_for(self, criterion: Criterion) -> list[Run]:
        """The runs that can be labelled under it, newest first."""
        own = (run for run in self.cache.runs[::-1] if run.role not in ("anchors", "baseline"))
        return [run for run in own if _NEEDS[criterion.subject] & set(run.columns)]

    def run(self, key: int | None) -> Run | None:
        return next((run for run in self.cache.runs if run.key == key), None)

    def results(self, run: Run) -> RunResults:
        """A run's results, read again once the store has changed. A label spares the judges'."""
        return self._results(self._content(run.name, self.cache.purges), self.cache.version)

    def ranking(self, runs: Iterable[Run]) -> Ranking:
        """The ranking from stored verdicts, made again once the store has changed."""
        return self._rankings(tuple(run.name for run in runs), self.cache.version)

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
        if (criterion, key) not in self._steps:
            output = self.output(key)
            self._steps[criterion, key] = steps.numbers(output, asked.steps) if output else []
        return self._steps[criterion, key]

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
        """The queue's subjects in order, or outputs whose steps are all to be labelled in turn."""
        criterion, run = self.criteria[choice.criterion], self.run(choice.run)
        if run is None:
            keys = self._in_production(criterion)
        elif self.purged(run):
            return subject_frame()
        elif choice.queue == "second":
            keys = second_opinions(self.cache.under(choice.criterion), run.seed)
            keys = keys.filter(keys.is_in(self.keys(run).implode()))
        else:
            keys = self._drawn(run)
        whole, order = criterion.subject != "step", keys.to_frame()
        if whole:
            order = order.with_columns(step=pl.lit(WHOLE, pl.Int64))
        if not (run and choice.queue == "informative"):
            return order
        rated = self.summaries(0)[0][choice.criterion].informative.get(run.name)
        if rated is None:
            return order
        if not whole:
            return rated
        return pl.concat([rated, order.filter(~pl.col("output").is_in(rated["output"].implode()))])

    def asked(self, choice: QueueChoice) -> list[str]:
        """The criteria that one reading answers in this queue."""
        name = choice.criterion
        return read_together(self.criteria, name) if choice.together else [name]

    def shown(self, criteria: Collection[str | None]) -> list[str]:
        """The columns that a rater needs: those that these criteria's judges see, and any more."""
        judges = (j for j in self.workspace.judges.values() if j.criterion_name in criteria)
        return [*(c for judge in judges for c in judge.sees), *self.workspace.config.labelling.show]

    def readings(self, choice: QueueChoice, person: str = "") -> pl.DataFrame:
        """Who has answered all that the queue asks of a subject, and from which queue.

        A label that is not blind counts only for the `person` who gave it.
        """
        names, labels = self.asked(choice), self.cache.labels
        if person:
            marked = self.store.ratings.frame(kind="unblinded", reasons=False).filter(rater=person)
            labels = pl.concat([labels, marked])
        labels = labels.filter(pl.col("criterion").is_in(names))
        if len(names) == 1:
            return labels.select(*SUBJECT, "rater", "queue")
        drawn = pl.when((pl.col("queue") == "random").all()).then(pl.lit("random"))
        given = labels.group_by(*SUBJECT, "rater").agg(pl.col("criterion").n_unique(), queue=drawn)
        return given.filter(criterion=len(names)).drop("criterion")

    def left(self, choice: QueueChoice) -> int:
        """How many of the queue's outputs still wait for someone."""
        keys, name = self.order(choice)["output"], choice.criterion
        if choice.queue == "second":
            return len(keys)
        read = self.readings(choice)
        done = read["output"]
        if self.criteria[name].subject == "step":
            counts = dict(read.group_by("output").agg(pl.col("step").n_unique()).rows())
            # An output is known to have no step only once a queue has reached it.
            met = counts.keys() | {key for asked, key in list(self._steps) if asked == name}
            ended = [key for key in met if counts.get(key, 0) >= len(self.steps(name, key))]
            keys, done = keys.unique(), pl.Series(ended, dtype=pl.Int64)
        return int((~keys.is_in(done.implode())).sum())

    def next(self, person: str, choice: QueueChoice) -> Subject | None:
        order = self.order(choice)
        with self._lock:
            return self.state(choice).next(person, order, self.readings(choice, person))

    def state(self, choice: QueueChoice) -> QueueState:
        new = QueueState(choice.queue, partial(self.steps, choice.criterion))
        return self._states.setdefault(choice, new)

    def unanswered(self, person: str, choice: QueueChoice, subject: Subject) -> list[str]:
        """The queue's criteria under which the person has yet to label the subject."""
        own = self.cache.labels.filter(output=subject[0], step=subject[1], rater=person)
        return [name for name in self.asked(choice) if name not in own["criterion"]]

    def saw(self, person: str, *shown: pl.DataFrame) -> None:
        """Note the verdicts or others' labels that a page shows, by criterion and subject."""
        with self._lock:
            for ratings in shown:
                self.memories[person].saw(ratings)

    def label(
        self,
        person: str,
        choice: QueueChoice,
        subject: Subject,
        labels: Mapping[str, str],
        note: str,
    ) -> None:
        """Store a label under each criterion. One that is not blind is kept apart from the rest."""
        with self._lock, self.store.database.write():
            memory, drawn = self.memories[person], self._queue(person, choice, subject)
            stored: dict[str, LabelKind] = {}
            replaced = []
            for name, label in labels.items():
                own = self.labels_on(name, subject).filter(rater=person, ruling=False)
                blind = memory.is_blind(name, subject, labelled=own.height > 0)
                stored[name] = "person" if blind else "unblinded"
                replaced.append(own)
                queue: Queue = "random" if "random" in own["queue"] else drawn
                row = _row(person, name, subject, label, note, queue, own)
                self.store.ratings.add(row, stored[name])
            self.state(choice).release(person)
            memory.remember(choice, Undoable(subject, stored, pl.concat(replaced)))
        self._count_as_drawn(person, choice)

    def skip(self, person: str, choice: QueueChoice, subject: Subject) -> None:
        with self._lock:
            self.state(choice).skip(person, subject)
            self.memories[person].remember(choice, Undoable(subject))

    def can_undo(self, person: str, choice: QueueChoice) -> bool:
        return bool(self.memories[person].undoable.get(choice))

    def undo(self, person: str, choice: QueueChoice) -> None:
        """Take back the person's last answer or skip, and put its subject before them again."""
        with self._lock:
            if not self.can_undo(person, choice):
                return
            answer = self.memories[person].undoable[choice].pop()
            with self.store.database.write():
                for name, kind in answer.stored.items():
                    self.withdraw(person, name, answer.subject, ruling=False, kind=kind)
                if answer.replaced is not None and answer.replaced.height:
                    self.store.ratings.add(answer.replaced, "person")
            self.cache.refresh()
            self.state(choice).hold(person, answer.subject)

    def rule(self, person: str, criterion: str, subject: Subject, label: str, reason: str) -> None:
        """Store a ruling, which decides the subject's verdict. Its labels stay as they are."""
        with self._lock:
            labels = self.labels_on(criterion, subject)
            queue: Queue = "random" if "random" in labels["queue"] else "curated"
            row = _row(person, criterion, subject, label, reason, queue, labels)
            # The newest ruling wins, so an earlier one of theirs must not pass for this one.
            with self.store.database.write():
                self.withdraw(person, criterion, subject, ruling=True)
                self.store.ratings.add(row.with_columns(ruling=True), "person")

    def withdraw(
        self,
        person: str,
        criterion: str,
        subject: Subject,
        ruling: bool,
        kind: LabelKind = "person",
    ) -> None:
        rater, (output, step) = self.store.raters.key(person, kind), subject
        slot = {"rater": rater, "criterion": criterion, "output": output, "step": step}
        self.store.ratings.withdraw({c: [v] for c, v in (slot | {"ruling": ruling}).items()})
        self.cache.reread([output])

    def every_label(self, key: int) -> pl.DataFrame:
        """The labels on one output with their notes, and whether each was `blind`."""
        return pl.concat(
            self.store.ratings.frame(kind=kind, outputs_in=[key]).with_columns(
                blind=kind == "person"
            )
            for kind in get_args(LabelKind)
        )

    def labels_on(self, criterion: str, subject: Subject) -> pl.DataFrame:
        """Every label on one subject, with its note."""
        labels = self.store.ratings.frame(kind="person", outputs_in=[subject[0]])
        return labels.filter(criterion=criterion, step=subject[1])

    def _drawn(self, run: Run) -> pl.Series:
        sample = self.store.queues.frame("random", [run])["output"]
        if (known := (run.key, len(sample))) not in self._draws:  # a sample only grows
            self._draws[known] = draw_at_random(run, self.keys(run), sample)
        return self._draws[known]

    def _in_production(self, criterion: Criterion) -> pl.Series:
        """A period's flagged outputs, mixed with its random sample so that none stands out."""
        periods = [run for run in self.runs_for(criterion) if run.role == "production"]
        queued = self.store.queues.frame(runs=periods).unique("output")
        return queued.sort("run", pl.col("output").hash(), descending=True)["output"]

    def _queue(self, person: str, choice: QueueChoice, subject: Subject) -> Queue:
        """The queue to store with a label. Only the draw makes it random."""
        if not (subject in self.state(choice).offered or subject == self.next(person, choice)):
            return "curated"
        if choice.queue == "production" and (run := self.run(self.browsing.run_of(subject[0]))):
            return "random" if subject[0] in self._drawn(run) else "production"
        return choice.queue

    def _count_as_drawn(self, person: str, choice: QueueChoice) -> None:
        """Count the person's labels from other queues as random, once the draw has passed them.

        They are not asked again, and a sample without them would lack what those queues favour.
        """
        if not (run := self.run(choice.run)) or choice.queue == "second":
            return
        with self._lock:
            self.cache.refresh()
            other = (
                (pl.col("rater") == person)
                & pl.col("criterion").is_in(self.asked(choice))
                & pl.col("queue").ne_missing("random")
                & ~pl.col("ruling")
            )
            if (waiting := self.cache.labels.filter(other)["output"]).is_empty():
                return
            draw = replace(choice, queue="random")
            given = self.readings(draw, person)
            passed = self.state(draw).passed(person, self.order(draw), given)
            if choice.queue != "random" and len(passed) < len(self._drawn(run)):
                return  # elsewhere, only a whole run is a fair sample
            if keys := set(waiting.filter(waiting.is_in(passed.implode()))):
                own = self.store.ratings.frame(kind="person", outputs_in=keys).filter(other)
                self.store.ratings.add(own.with_columns(queue=pl.lit("random")), "person")


def _row(
    person: str,
    criterion: str,
    subject: Subject,
    label: str,
    reason: str,
    queue: Queue,
    before: pl.DataFrame,
) -> pl.DataFrame:
    """A label to store. It keeps the kind of case that the labels `before` it named."""
    row = {"output": subject[0], "step": subject[1], "criterion": criterion, "rater": person}
    row |= {"label": label, "reason": reason or None, "queue": queue}
    return pl.DataFrame([row | {"kind": before["kind"].first(ignore_nulls=True)}])
