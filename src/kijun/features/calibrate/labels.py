"""The labels that a judge is held to, in every command and page that tests a judge."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import polars as pl

from kijun.core.judges.judge import Judge, Task
from kijun.core.lock_changes import contract_changes, find_lock
from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.recorded import JudgeRatings
from kijun.core.workspace import Workspace
from kijun.features.calibrate.analysis.acceptance import Limit, labels_limit
from kijun.features.calibrate.analysis.judge import JudgeCalibration, ProjectFacts, calibrate_on
from kijun.features.calibrate.anchors import AnchorSet, anchor_id
from kijun.features.calibrate.tries import Tries, Try
from kijun.features.calibrate.tuning import tuned_on
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.criteria import fold
from kijun.records.grouping import conversation_of, texts_digest
from kijun.records.lock import Lock
from kijun.records.outputs import Output, Run, as_text
from kijun.records.policy import Policy
from kijun.records.ratings import BA, SUBJECT

_TEXTS = pl.Schema({"output": pl.Int64} | dict.fromkeys(["digest", "conversation"], pl.String))
_SEEN = pl.Schema(
    dict.fromkeys(SUBJECT, pl.Int64)
    | {"view": pl.String, "example": pl.Boolean, "anchor": pl.String}
)
ANCHORS_ALONE = tr(
    "A judge has changed, and this store holds no labels to test it on. The anchors lack any that "
    "were added since the last lock."
)
_QUOTED = 30  # characters from which an answer found in a rubric is no coincidence


@dataclass(frozen=True)
class JudgeLabels:
    """What people labelled under a judge's criterion, less what is purged or in its rubric."""

    judge: Judge
    policy: Policy
    outputs: pl.DataFrame
    people: pl.DataFrame
    seen: pl.DataFrame  # each subject's `view`: a digest of all that the judge is shown
    examples: int  # how many labelled subjects were left out
    tuned: pl.Expr  # marks the outputs that tuned its rubric: fit to be anchors, and no test of it
    anchors: AnchorSet  # those whose labels are here only because the lock holds them
    held: int  # how many subjects have labels, with all that are left out
    tries: Tries
    lock: Lock | None = None  # the last one, where these labels must be no fewer than it knew
    unstored: int = 0  # anchors that are left out because a reader may not store them

    @property
    def keys(self) -> list[int]:
        return self.outputs["output"].to_list()

    @property
    def changed_on_anchors_alone(self) -> bool:
        """Whether only the anchors test a changed judge. They lack any label since the lock."""
        if not (self.lock and 0 < len(self.anchors.pairs) == self.outputs.height):
            return False
        return bool(contract_changes(self.judge, self.lock.judges.get(self.judge.name)))

    @cached_property
    def golden(self) -> GoldenSet:
        """The subjects that test the judge. Those that it cannot tell apart count once."""
        unseen = self.outputs.filter(~self.tuned)
        return GoldenSet.of(unseen, self.people, self.judge.criterion).distinct(self.seen)

    @property
    def _at_lock(self) -> int:
        """The most labelled subjects that a judge of this criterion was locked on.

        Copies that are not here are no loss, and so are not asked for.
        """
        judges = self.lock.judges.values() if self.lock else ()
        figures = (Counter(j.evidence) for j in judges if j.criterion == self.judge.criterion_name)
        counts = (
            f["labelled"] + f["tuned"] + min(f["copies"], self.golden.copies) for f in figures
        )
        return max(counts, default=0)

    def require_visible(self, runs: Iterable[Run]) -> None:
        """Refuse, before any call, a labelled run that lacks a column which the judge sees."""
        for run in runs:
            if run.name in self.outputs["run"]:
                self.judge.require(run.columns, tr("the run {name}", name=run.name))

    def record_try(self, ratings: pl.DataFrame) -> None:
        """Store that these labels tested the judge, unless it gave no verdict to test."""
        if self.golden.match(ratings, self.judge.config).rows["said"].count():
            self.tries.record(self._as_try(ratings))

    def _as_try(self, ratings: pl.DataFrame) -> Try:
        tested = ratings.join(self.golden.subjects, on=SUBJECT, how="semi")
        return Try.of(self.judge, tested, self.golden.subjects["run"].unique())

    def assess(
        self,
        ratings: pl.DataFrame,
        rated_only: bool = False,
        unfinished: str | None = None,
        *,
        excused: bool = False,
        suite: int | None = None,
        **facts: Unpack[ProjectFacts],
    ) -> JudgeCalibration:
        """Measure the judge's `ratings` against these labels.

        With `rated_only`, subjects that it has yet to be asked about are no errors. A changed
        judge is accepted on the anchors alone only if that is `excused`, as by a lock's reason.
        The other arguments are those of `calibrate_on`.
        """
        judge, golden = self.judge, self.golden
        if rated_only:
            golden = replace(golden, subjects=golden.subjects.join(ratings, on=SUBJECT, how="semi"))
        enough = labels_limit(self.held, self._at_lock)
        if self.changed_on_anchors_alone and not excused:
            enough["store"] = Limit(status="unproven", limit=1, observed=0, reason=ANCHORS_ALONE)
        tuned = self.people.join(self.outputs.filter(self.tuned), on="output", how="semi")
        facts |= {
            "criterion": judge.criterion_name,
            "kind": judge.kind,
            "examples": self.examples,
            "tuned": tuned.n_unique(SUBJECT),
            "from_anchors": sum(len(anchor.labels) for anchor, _ in self.anchors.pairs),
        }
        tries = self.tries.number(self._as_try(ratings))
        return calibrate_on(
            golden,
            ratings,
            judge.config,
            self.policy,
            enough,
            unfinished,
            tries=tries,
            suite=suite,
            **facts,
        )


class LabelReader:
    """Gathers the labels for `calibrate`, `lock`, `improve` and the web app alike.

    It keeps what it learns from each output's texts, so a later call reads only new outputs.
    """

    def __init__(self, workspace: Workspace, read_only: bool = False) -> None:
        self._workspace = workspace
        self._anchors = AnchorSet.found if read_only else AnchorSet.stored
        self._texts = _TEXTS.to_frame()
        self._seen: dict[str, pl.DataFrame] = {}

    def described(self, outputs: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
        """The labelled `outputs`, each with its `conversation` and the `digest` of its texts."""
        labelled = outputs.join(people, on="output", how="semi").drop("digest")
        rows = [
            (
                output.key,
                texts_digest(output.fields),
                conversation_of(output.fields | output.slices),
            )
            for output in self._unread(labelled, self._texts)
        ]
        self._texts = pl.concat([self._texts, pl.DataFrame(rows, _TEXTS, orient="row")])
        return labelled.join(self._texts, on="output", how="left", maintain_order="left")

    def stored(self, judge: Judge, outputs: pl.DataFrame, people: pl.DataFrame) -> JudgeLabels:
        """The labels of `people` alone."""
        workspace = self._workspace
        people = people.filter(pl.col("criterion") == judge.criterion_name)
        outputs, held = self.described(outputs, people), people.n_unique(SUBJECT)
        seen = self._seen_by(judge, people).join(people, on=SUBJECT, how="semi")
        people = people.join(seen.filter(~pl.col("example")), on=SUBJECT, how="semi")
        return JudgeLabels(
            judge,
            workspace.config.policy_of(judge.name),
            outputs.join(people, on="output", how="semi"),
            people,
            seen.drop("example"),
            examples=int(seen["example"].sum()),
            tuned=tuned_on(workspace, judge),
            anchors=AnchorSet([]),
            held=held,
            tries=Tries(workspace, judge.criterion_name),
        )

    def with_anchors(
        self,
        judge: Judge,
        outputs: pl.DataFrame,
        people: pl.DataFrame,
        dropped: Collection[str] = (),
    ) -> JudgeLabels:
        """The labels of `people`, and those of the lock's anchors that they lack."""
        workspace, name = self._workspace, judge.criterion_name
        labelled, approved = self.stored(judge, outputs, people), find_lock(workspace)
        if approved is None:
            return labelled
        labelled = replace(labelled, lock=approved.lock)
        in_force = [anchor for anchor in approved.anchors() if anchor.criterion == name]
        absent = {anchor.id for anchor in in_force} - set(labelled.seen["anchor"])
        if not absent:
            return labelled
        pairs = [p for p in self._anchors(workspace, in_force, name).pairs if p[0].id in absent]
        usable = [
            (anchor, output)
            for anchor, output in pairs
            if anchor.id not in dropped and set(anchor.labels.values()) <= {*judge.criterion.labels}
        ]
        labels = AnchorSet(usable).people()
        seen = self._seen_by(judge, labels).join(labels, on=SUBJECT, how="semi")
        examples = set(seen.filter("example")["output"])
        anchors = AnchorSet([pair for pair in usable if pair[1].key not in examples])
        locked = approved.lock.judges.get(judge.name)  # what tuned it, which a clone's store lacks
        tuned = [output.key for a, output in anchors.pairs if locked and a.id in locked.tuned]
        return replace(
            labelled,
            tuned=labelled.tuned | pl.col("output").is_in(tuned),
            outputs=pl.concat([labelled.outputs, anchors.outputs(workspace)], how="diagonal"),
            people=pl.concat([labelled.people, anchors.people()]),
            seen=pl.concat([labelled.seen, seen.drop("example")]),
            examples=labelled.examples + len(examples),
            anchors=anchors,
            unstored=len(absent) - len(pairs),
            held=labelled.held + sum(len(anchor.labels) for anchor, _ in pairs),
        )

    def _seen_by(self, judge: Judge, people: pl.DataFrame) -> pl.DataFrame:
        """Each subject's view, whether the rubric gives it away, and its id as an anchor."""
        known, examples = self._seen.get(judge.name, _SEEN.to_frame()), _Examples.of(judge)
        rows = [
            (*task.slot[:2], _view(judge, task), examples(task), anchor_id(task.output))
            for task in judge.tasks(self._unread(people, known))
            if task.presentation != BA
        ]
        self._seen[judge.name] = pl.concat([known, pl.DataFrame(rows, _SEEN, orient="row")])
        return self._seen[judge.name]

    def _unread(self, wanted: pl.DataFrame, known: pl.DataFrame) -> Iterable[Output]:
        return self._workspace.store.runs.fetch(wanted.join(known, "output", "anti")["output"])


def labels_for(workspace: Workspace, judge: Judge, runs: Collection[Run]) -> JudgeLabels:
    """The labels on these runs alone."""
    return LabelReader(workspace).stored(judge, *_frames(workspace, runs))


def labelled_with_anchors(
    workspace: Workspace, judge: Judge, runs: Collection[Run], dropped: Collection[str] = ()
) -> JudgeLabels:
    """The labels on these runs, and the anchors' that are not `dropped`."""
    return LabelReader(workspace).with_anchors(judge, *_frames(workspace, runs), dropped)


def calibrate_recorded(judge: JudgeRatings, golden: GoldenSet, policy: Policy) -> JudgeCalibration:
    """Measure a recorded judge on every labelled output of the runs in which it rated any."""
    golden = recorded_golden(golden, judge.ratings)
    return calibrate_on(golden, judge.ratings, judge.config, policy, criterion=judge.criterion_name)


def recorded_golden(golden: GoldenSet, ratings: pl.DataFrame) -> GoldenSet:
    """The subjects that a recorded judge is held to, whether or not it has a row for each."""
    its_runs = golden.subjects.join(ratings, on="output", how="semi")["run"].unique()
    subjects = golden.subjects.filter(pl.col("run").is_in(its_runs.to_list()))
    return replace(golden, subjects=subjects).distinct()


def _frames(workspace: Workspace, runs: Collection[Run]) -> tuple[pl.DataFrame, pl.DataFrame]:
    store = workspace.store
    return store.runs.frame(runs), store.ratings.frame(kind="person", runs=runs, reasons=False)


def _view(judge: Judge, task: Task) -> str:
    """A digest of what the judge is shown. All crashes share one: it is not asked about them."""
    return digest(None if judge.automatic_failure(task) else judge.view(task))


class _Examples:
    """The subjects that are among a judge's examples, or quoted in its rubric."""

    def __init__(self, judge: Judge) -> None:
        self._judge, self._rubric = judge, _plain(judge.rubric)
        self._examples = [{n: _plain(text) for n, text in e.shown.items()} for e in judge.examples]

    @classmethod
    def of(cls, judge: Judge) -> Callable[[Task], bool]:
        """Whether the judge, or any member of a panel, is given a task's answer."""
        voters = [cls(voter) for voter in judge.voters]
        return lambda task: any(voter.include(task) for voter in voters)

    def include(self, task: Task) -> bool:
        if not (self._rubric or self._examples):
            return False
        orders = (task, replace(task, presentation=BA)) if task.presentation else (task,)
        return any(self._shows(self._judge.view(order)) for order in orders)

    def _shows(self, view: dict[str, Any]) -> bool:
        shown = {name: _plain(value) for name, value in view.items()}
        answers = [text for name, text in shown.items() if name.startswith("output")]
        quoted = answers and all(len(text) >= _QUOTED and text in self._rubric for text in answers)
        return bool(quoted) or any(_same(example, shown) for example in self._examples)


def _same(example: dict[str, str], shown: dict[str, str]) -> bool:
    """Whether an example and a subject match in every column that both have."""
    both = example.keys() & shown.keys()
    return bool(both) and all(example[name] == shown[name] for name in both)


def _plain(value: Any) -> str:
    return " ".join(fold(as_text(value)).split())
