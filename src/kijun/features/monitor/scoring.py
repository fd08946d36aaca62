"""Having judges rate a period: its sample, the anchors afresh, and on an alarm the bridge."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import contract_changes, reading, served
from kijun.core.ratings.scoring import score_occasion
from kijun.core.ratings.verdicts import interpret, outcomes
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.features.calibrate import AnchorSet
from kijun.features.monitor.analysis.drift import Rescored
from kijun.features.monitor.analysis.findings import LISTED, FailedOutput, PeriodVerdicts, passes_of
from kijun.features.monitor.analysis.shares import count_shares
from kijun.features.monitor.analysis.strata import strata_of
from kijun.features.monitor.intake import period_of
from kijun.i18n import tr
from kijun.records.base import digest, short
from kijun.records.lock import LockedJudge
from kijun.records.outputs import Run
from kijun.records.ratings import SUBJECT
from kijun.stats.detector import Tally, tally


def sample_tasks(workspace: Workspace, judge: Judge, run: Run) -> TaskGroup:
    """A judge's tasks on the sample. They use `score`'s occasion, so none is paid for twice."""
    size = run.size if judge.criterion.subject == "output" else None
    tasks = judge.tasks(workspace.store.runs.outputs(run))
    return TaskGroup(judge, score_occasion(workspace, judge, run), tasks, size)


def outcomes_of(judge: Judge, ratings: pl.DataFrame) -> pl.DataFrame:
    """What the judge's ratings come to for each subject: passed, failed, unsure or unanswered."""
    return outcomes(interpret(ratings, judge.criterion, judge.config), judge.criterion)


def first_verdicts(workspace: Workspace, judge: Judge, keys: Sequence[int]) -> dict[int, bool]:
    """Whether the judge of this name passed each output in its own period, whatever it is now."""
    ratings = workspace.store.ratings.frame(outputs_in=keys, purposes=["score"], reasons=False)
    first = pl.col("occasion") == pl.col("occasion").min().over("output")
    return _passed(outcomes_of(judge, ratings.filter(rater=judge.name).filter(first)))


@dataclass(frozen=True)
class PeriodScoring:
    """One locked judge's tasks in one period, and the verdicts that came of them."""

    workspace: Workspace
    judge: Judge
    locked: LockedJudge
    anchors: AnchorSet
    run: Run

    @cached_property
    def lock(self) -> str:
        """A digest of the judge's entry in the lock. Moving only the baseline leaves it alone."""
        return self.locked.identity

    @property
    def version(self) -> str:
        """A digest of the judge as it is now."""
        return short(digest([self.judge.digest, reading(self.judge)]))

    @property
    def approved(self) -> bool:
        """Whether the judge's contract is the one in the lock."""
        return not contract_changes(self.judge, self.locked)

    @cached_property
    def at_lock(self) -> Tally:
        """How often each anchor passed when the judge was locked."""
        pass_from = self.locked.reading.get("pass_from")
        labels = self.locked.contract["labels"]
        return passes_of(
            self.locked.verdicts, labels[labels.index(pass_from) :] if pass_from else ()
        )

    @cached_property
    def task_groups(self) -> tuple[TaskGroup, TaskGroup]:
        """The anchors, then the sample. Each period scores the anchors again, reusing nothing."""
        anchors = list(self.anchors.tasks(self.judge, [0]))
        return (
            TaskGroup(self.judge, self._occasion("monitor anchors"), anchors),
            sample_tasks(self.workspace, self.judge, self.run),
        )

    def verdicts(self, strata: Mapping[int, str], degenerate: Collection[int]) -> PeriodVerdicts:
        """Read the stored verdicts. `degenerate` holds the keys of the degenerate outputs."""
        judge, occasions = self.judge, [group.occasion for group in self.task_groups]
        anchors, sample = (self._ratings(occasion) for occasion in occasions)
        verdicts, served_by = outcomes_of(judge, sample), served(self.workspace, judge, occasions)
        changes = contract_changes(judge, self.locked)
        new_models = sorted(set(served_by) - set(self.locked.served))
        if new_models and not judge.function:
            changes.append(tr("it is served by {models}", models="; ".join(new_models[:3])))
        each_step = pl.struct(SUBJECT).rank("dense")  # is an anchor of its own, as in the lock
        return PeriodVerdicts(
            sample=verdicts,
            anchors=outcomes_of(judge, anchors.with_columns(output=each_step)),
            sample_passes=tally((strata[key], ok) for key, ok in _passed(verdicts).items()),
            shares=count_shares(verdicts, degenerate, strata),
            anchor_passes=passes_of(self.anchors.verdicts(judge, anchors), judge.criterion.passing),
            at_lock=self.at_lock,
            policy=self.locked.held_to(self.locked.policy),
            served=served_by,
            changes=changes,
        )

    def failures(self, keys: Sequence[int]) -> list[FailedOutput]:
        """The first few of these failed outputs, each with the judge's reason."""
        store, keys = self.workspace.store, keys[:LISTED]
        ratings = store.ratings.frame(occasion=self.task_groups[1].occasion, outputs_in=keys)
        failed = interpret(ratings, self.judge.criterion, self.judge.config).filter(passed=False)
        reasons = dict(failed.select("output", "reason").reverse().iter_rows())
        return [FailedOutput(id=o.id, reason=reasons.get(o.key)) for o in store.runs.fetch(keys)]

    def first_error(self) -> str | None:
        """Why the first unanswered call had no verdict."""
        store = self.workspace.store
        ratings = (store.ratings.frame(occasion=group.occasion) for group in self.task_groups)
        reasons = pl.concat(ratings).drop_nulls(["unanswered", "reason"])["reason"]
        return reasons[0] if len(reasons) else None

    def bridge(
        self, runner: Runner, runs: Sequence[Run], slices: Sequence[str], periods: Sequence[str]
    ) -> list[Rescored]:
        """Score the newest outputs of `periods` again. A run's first outputs are random ones."""
        store, judge, by_period = self.workspace.store, self.judge, {period_of(r): r for r in runs}
        earlier = chain.from_iterable(
            ((period, output) for output in store.runs.outputs(by_period[period]))
            for period in sorted(periods, reverse=True)
            if not judge.lacks(by_period[period].columns)
        )
        chosen = list(islice(earlier, self.workspace.config.monitor.bridge))
        if not chosen:
            return []
        occasion = self._occasion("monitor bridge")
        group = TaskGroup(judge, occasion, list(judge.tasks(output for _, output in chosen)))
        runner.rate(group)
        now = _passed(outcomes_of(judge, self._ratings(occasion)))
        if 2 * len(now) < len(chosen):
            return []
        then = first_verdicts(self.workspace, judge, list(now))
        drawn_on = [by_period[period] for period in {period for period, _ in chosen}]
        strata = strata_of(store.runs.frame(drawn_on), slices)
        return [
            Rescored(period, strata[output.key], then.get(output.key), now[output.key])
            for period, output in chosen
            if output.key in now
        ]

    def _occasion(self, purpose: str) -> int:
        topic = f"run {self.run.key}, rater {self.workspace.rater(self.judge)}"
        return self.workspace.store.occasions.latest(purpose, topic)

    def _ratings(self, occasion: int) -> pl.DataFrame:
        return self.workspace.store.ratings.frame(occasion=occasion, reasons=False)


def _passed(verdicts: pl.DataFrame) -> dict[int, bool]:
    return dict(verdicts.select("output", "passed").drop_nulls().iter_rows())
