"""Freezing judges for a provisional lock, by their verdicts on unlabelled anchors."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import with_gates
from kijun.core.ratings.scoring import require_working
from kijun.core.ratings.verdicts import interpret, unanswered_by_cause
from kijun.core.runner.runner import Rounds, Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import AnchorSet, anchor_id
from kijun.features.lock.acceptance import lock_entry
from kijun.features.lock.report import FrozenJudge
from kijun.features.probe import PlantedProbe, against, repeatability
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.lock import ANCHOR_REPEATS, Anchor, Lock, LockedJudge
from kijun.records.outputs import SYSTEM_ERROR, Output, Run
from kijun.records.ratings import without_variants
from kijun.render.figures import by_cause, with_commas


def with_judges_to_freeze(
    workspace: Workspace, kept: Lock | None, narrowed_to: Sequence[str]
) -> Workspace:
    """The project with a policy for every live judge, or for those of the lock that is `kept`."""
    if narrowed_to:
        raise KijunError(
            tr("A provisional lock takes no --run, --judge or --drop-anchor."),
            tr("Leave them out. It freezes every judge, on anchors drawn from the baseline."),
        )
    return with_gates(workspace, kept.judges if kept else workspace.judges)


def unlabelled_anchors(
    workspace: Workspace, judges: Iterable[Judge], run: Run, baseline: Sequence[Output]
) -> list[Anchor]:
    """A uniform draw of the baseline's answers, for each criterion that has a judge."""
    answered = (output for output in baseline if not output.fields.get(SYSTEM_ERROR))
    drawn = sorted(answered, key=lambda output: digest(anchor_id(output)))
    anchors = {}
    for judge in judges:
        outputs = drawn[: workspace.config.policy_of(judge.name).anchors]
        if judge.criterion.subject == "pair":
            outputs = _as_pairs(outputs)
        for output in outputs:
            id, criterion = anchor_id(output), judge.criterion_name
            anchors[criterion, id] = Anchor(
                id=id, criterion=criterion, run=run.name, labels={}, output=output.row
            )
    return [anchors[key] for key in sorted(anchors)]


def _as_pairs(outputs: Sequence[Output]) -> list[Output]:
    """Each answer beside another case's, since a baseline holds no pairs."""
    others = [*outputs[1:], *outputs[:1]]
    return [against(own, other) for own, other in zip(outputs, others, strict=True)]


class Freeze:
    """Records how one judge answers today, and which planted errors it catches."""

    def __init__(self, workspace: Workspace, judge: Judge, anchors: Iterable[Anchor]) -> None:
        self._workspace, self.judge = workspace, judge
        self._policy = workspace.config.policy_of(judge.name)
        self._anchors = AnchorSet.stored(workspace, anchors, judge.criterion_name)
        self._planted = PlantedProbe(judge, [output for _, output in self._anchors.pairs])
        topic = digest([workspace.rater(judge), self._anchors.keys])
        self._occasion = workspace.store.occasions.fresh("lock", topic)
        scores = list(self._anchors.tasks(judge, range(ANCHOR_REPEATS)))
        self.task_groups = [
            TaskGroup(judge, self._occasion, tasks) for tasks in (scores, self._planted.tasks())
        ]

    def rounds(self, runner: Runner) -> Rounds[FrozenJudge | None]:
        """Score the anchors, then the planted errors. None if calls ran out."""
        yield self.task_groups[0]
        if runner.cut_short:
            return None
        require_working(self._workspace, self.judge, self._ratings())
        rated = interpret(self._ratings(), self.judge.criterion, self.judge.config)
        self._require_verdicts(rated)
        return FrozenJudge(
            anchors=len(self._anchors.pairs),
            repeats=repeatability(rated, self.judge.criterion, self._policy),
            planted=(yield from self._planted.rounds(runner, self._occasion)),
        )

    def locked(self, found: FrozenJudge, now: datetime) -> LockedJudge:
        """Its entry in the lock, which holds no evidence against people."""
        verdicts = self._anchors.verdicts(self.judge, self._ratings())
        return lock_entry(self._workspace, self.judge, now, self._occasion, found.repeats, verdicts)

    def _require_verdicts(self, rated: pl.DataFrame) -> None:
        """Anchors without a verdict could never show that the judge has moved."""
        silent = rated["label"].null_count()
        if rated.height and silent <= self._policy.max_unanswered * rated.height:
            return
        self._workspace.store.occasions.finish(self._occasion)  # so that it is asked anew
        causes = with_commas(by_cause(unanswered_by_cause(rated)))
        raise KijunError(
            tr(
                "The judge {judge} cannot be frozen: {n:,} of its {total:,} calls on the "
                "baseline gave no label.",
                judge=self.judge.name,
                n=silent,
                total=rated.height,
            ),
            tr("Remove the cause ({causes}), then lock again.", causes=causes)
            if causes
            else tr("If it answers with scores, give it a `threshold`. Then lock again."),
        )

    def _ratings(self) -> pl.DataFrame:
        """Those on the anchors, without the planted errors'."""
        ratings = self._workspace.store.ratings.frame(occasion=self._occasion)
        return without_variants(ratings)
