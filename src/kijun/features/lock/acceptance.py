"""Gathering the four kinds of evidence on which a judge is locked, the cheapest first."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import reading, served
from kijun.core.ratings.scoring import require_working
from kijun.core.ratings.verdicts import interpret, settle_labels
from kijun.core.runner.runner import Rounds, Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import AnchorSet, JudgeLabels
from kijun.features.lock.report import Acceptance
from kijun.features.probe import Probe, Repeats, repeatability
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.lock import ANCHOR_REPEATS, LockedJudge

_MEMBER_TASKS = 5  # put to each member of a panel alone, of which it must vote on one


@dataclass
class AcceptanceTest:
    """Tests one judge: against people, for noise, on its anchors, and for bias.

    Every verdict is asked for afresh, since the judge may have changed since `calibrate`.
    """

    workspace: Workspace
    labelled: JudgeLabels
    anchors: AnchorSet

    def __post_init__(self) -> None:
        judge, store = self.labelled.judge, self.workspace.store
        outputs = list(store.runs.fetch(self.labelled.keys))
        subjects = set(self.labelled.people.select("output", "step").iter_rows())
        topic = digest([self.workspace.rater(judge), self.labelled.keys])
        occasion = store.occasions.fresh("lock", topic)
        people = settle_labels(self.labelled.people, judge.criterion)
        self._probe = Probe(judge, outputs, people)
        self._first = TaskGroup(
            judge, occasion, [t for t in judge.tasks(outputs) if t.slot[:2] in subjects]
        )
        self._again = TaskGroup(
            judge, occasion, list(self.anchors.tasks(judge, range(1, ANCHOR_REPEATS)))
        )
        varied = [*self._probe.tasks(), *self._probe.planted.tasks()]
        self._varied = TaskGroup(judge, store.occasions.fresh("probe", topic), varied)
        asked = [t for t in self._first.tasks if not judge.automatic_failure(t)][:_MEMBER_TASKS]
        members = judge.voters if asked and judge.config.panel else ()
        self._members = [
            TaskGroup(member, store.occasions.fresh("member", topic), asked) for member in members
        ]

    @property
    def task_groups(self) -> list[TaskGroup]:
        """All that may be asked."""
        return [*self._members, self._first, self._again, self._varied]

    @property
    def likely(self) -> list[TaskGroup]:
        """What follows the first round, unless the judge is refused."""
        return [self._again, self._probe.likely(self._varied.occasion)]

    def rounds(self, runner: Runner) -> Rounds[Acceptance]:
        """Gather the evidence, stopping at the first that refuses the judge or is cut short."""
        judge, policy = self.labelled.judge, self.labelled.policy
        so_far = partial(Acceptance, anchors=len(self.anchors.pairs))
        for group in self._members:
            yield group
            if runner.cut_short:
                return so_far()
            self._require_vote(group)

        yield self._first
        if runner.cut_short:
            return so_far()
        require_working(self.workspace, judge, self._ratings())
        single = self._ratings().filter(repeat=0)  # the verdict that a gate mostly uses
        self.labelled.record_try(single)
        # `lock` has already asked for a reason, where only the anchors test a changed judge.
        so_far = partial(so_far, calibration=self.labelled.assess(single, excused=True))
        if so_far().reasons:
            return so_far()

        yield self._again
        if runner.cut_short:
            return so_far()
        ratings = self._ratings().filter(pl.col("output").is_in(self.anchors.keys))
        rated = interpret(ratings, judge.criterion, judge.config)
        repeats = repeatability(rated, judge.criterion, policy, self.anchors.disputes())
        outside = self.anchors.outside_policy(self.workspace, judge, policy, ratings)
        so_far = partial(so_far, repeats=repeats, on_anchors=outside)
        if so_far().reasons:
            return so_far()

        occasion = self._varied.occasion
        bias = yield from self._probe.rounds(runner, occasion, policy)
        planted = {} if bias.biased else (yield from self._probe.planted.rounds(runner, occasion))
        return so_far() if runner.cut_short else so_far(bias=bias, planted=planted)

    def locked(self, found: Acceptance, now: datetime) -> LockedJudge:
        """What the lock records of a judge that was accepted."""
        assert found.calibration and found.repeats and found.bias
        judge = self.labelled.judge
        figures = {"labelled", "agreement", "kappa", "false_accept", "false_reject", "sensitivity"}
        figures |= {"standard", "tries", "versus_person"}
        figures |= {"copies", "tuned"}  # so that the next lock knows how many labels there were
        tuned = set(self.labelled.outputs.filter(self.labelled.tuned)["output"])
        return lock_entry(
            self.workspace,
            judge,
            now,
            self._first.occasion,
            found.repeats,
            self.anchors.verdicts(judge, self._ratings()),
            evidence=found.calibration.model_dump(
                mode="json", include=figures, exclude={"versus_person": {"limits"}}
            ),
            leans=found.bias.leans,
            tuned=[anchor.id for anchor, output in self.anchors.pairs if output.key in tuned],
        )

    def _require_vote(self, group: TaskGroup) -> None:
        """Refuse a panel's member that never votes. The others' majority would hide it."""
        store, member = self.workspace.store, group.judge
        ratings = store.ratings.frame(occasion=group.occasion, rater=self.workspace.rater(member))
        if interpret(ratings, member.criterion, member.config)["label"].count():
            return
        store.occasions.finish(group.occasion)  # so that it is asked anew
        first = ratings.row(0, named=True)
        raise KijunError(
            tr(
                "The panel {judge} cannot be locked: its member `{member}` gave no vote on any "
                "output that it was tried on. The first cause: {cause}",
                judge=self.labelled.judge.name,
                member=member.name,
                cause=first["reason"] or first["unanswered"] or "off_scale",
            ),
            tr("Correct that judge, or take it out of the panel. Then lock again."),
        )

    def _ratings(self) -> pl.DataFrame:
        return self.workspace.store.ratings.frame(occasion=self._first.occasion)


def lock_entry(
    workspace: Workspace,
    judge: Judge,
    now: datetime,
    occasion: int,
    repeats: Repeats,
    verdicts: dict[str, tuple[str | None, ...]],
    **accepted_on: Any,
) -> LockedJudge:
    """The judge as it answered on `occasion`. With nothing `accepted_on`, it is only frozen."""
    return LockedJudge(
        criterion=judge.criterion_name,
        accepted=now,
        digest=judge.digest,
        contract=judge.contract,
        code=judge.function.files if judge.function else None,
        reading=reading(judge),
        policy=workspace.config.policy_of(judge.name),
        served=served(workspace, judge, [occasion]),
        flip_rate=repeats.flip_rate.value or 0,
        verdicts=verdicts,
        **{"evidence": {}, "leans": {}} | accepted_on,
    )
