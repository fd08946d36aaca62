"""Choosing the judges that rate a period, and saying why any other does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from kijun.core.judges.columns import empty_columns, require_columns, seen_in_anchors
from kijun.core.runner.runner import TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import AnchorSet
from kijun.features.monitor import labelling
from kijun.features.monitor.intake import period_of
from kijun.features.monitor.scoring import PeriodScoring, sample_tasks
from kijun.files.lock import LOCK, LockedFiles
from kijun.i18n import sentences, tr, trn
from kijun.records.outputs import Run


@dataclass(frozen=True)
class PeriodJudges:
    """Who rates a period. Locked judges can raise an alarm, and observed ones only warn."""

    locked: list[PeriodScoring]
    observed: list[TaskGroup]
    notes: list[str]

    @property
    def task_groups(self) -> list[TaskGroup]:
        return [*(group for each in self.locked for group in each.task_groups), *self.observed]


def select_judges(workspace: Workspace, files: LockedFiles, run: Run) -> PeriodJudges:
    """Choose the judges that can rate this traffic, with a note on each that cannot."""
    locked, anchors = files.lock.judges, files.scored_anchors()
    judges = [judge for judge in workspace.judges.values() if judge.criterion.subject != "pair"]
    scorings, observed = [], []
    notes: list[str] = [
        tr(
            "The judge {judge} is in {lock} but no longer in kijun.toml, so it was not asked.",
            judge=name,
            lock=LOCK,
        )
        for name in locked
        if name not in workspace.judges
    ]
    traffic = partial(workspace.store.runs.outputs, run)
    for judge in judges:
        empty = empty_columns(seen_in_anchors(judge, anchors), traffic())
        if column := judge.lacks(run.columns) or next(iter(empty), None):
            notes.append(
                tr(
                    "The judge {judge} was not asked: the traffic has no `{column}`.",
                    judge=judge.name,
                    column=column,
                )
            )
        elif judge.name in locked:
            own = AnchorSet.stored(workspace, anchors, locked[judge.name].criterion)
            scorings.append(PeriodScoring(workspace, judge, locked[judge.name], own, run))
        else:
            observed.append(sample_tasks(workspace, judge, run))
    if not scorings:
        for judge in (judge for judge in judges if judge.name in locked):
            judge.require(run.columns, tr("the traffic"))
            require_columns(judge, seen_in_anchors(judge, anchors), traffic(), tr("the traffic"))
        raise KijunError(
            tr("No judge of single outputs or steps is in both {lock} and kijun.toml.", lock=LOCK),
            tr(
                "Give one a [gate.NAME] entry, then run `kijun lock`. Its anchors tell a change in "
                "the judge from a change in the system."
            ),
        )
    asked = (scoring.judge for scoring in scorings)
    if waiting := labelling.unanchored_failures(workspace, files, asked, period_of(run)):
        notes.append(_unanchored_note(waiting, workspace.config.privacy.retention_days))
    return PeriodJudges(scorings, observed, notes)


def _unanchored_note(periods: Sequence[str], retention_days: int) -> str:
    return sentences(
        trn(
            "Not among the anchors yet: {n:,} output that people failed, from {period} on.",
            "Not among the anchors yet: {n:,} outputs that people failed, from {period} on.",
            len(periods),
            period=min(periods),
        ),
        trn(
            "Run `kijun lock` before their text is purged, after {n:,} day.",
            "Run `kijun lock` before their text is purged, after {n:,} days.",
            retention_days,
        ),
    )
