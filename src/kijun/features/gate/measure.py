"""What a judge is held to, and how it measures against people, where no lock is needed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import contract_changes, find_lock
from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.recorded import JudgeRatings, recorded_judges
from kijun.core.ratings.scoring import stored_ratings
from kijun.core.workspace import Workspace
from kijun.features.calibrate import (
    JudgeCalibration,
    LabelReader,
    calibrate_recorded,
    labelled_with_anchors,
)
from kijun.features.gate.analysis.judge_status import Accuracy
from kijun.features.gate.analysis.sensitivity import Sensitivity
from kijun.files.project import validated
from kijun.i18n import tr
from kijun.records.criteria import Criterion
from kijun.records.policy import Policy

Measured = tuple[Accuracy, Sensitivity | None]


def policy_for(workspace: Workspace, judge: str, given: Mapping[str, Any] | None) -> Policy:
    """The judge's policy, with the keys that a command was `given` in place of its own."""
    own = workspace.config.policy_of(judge).model_dump()
    return validated(Policy, own | dict(given or {}), tr("The policy"), tr("Correct it."))


def measure_live(workspace: Workspace, judge: Judge, policy: Policy) -> Measured:
    """Calibrate the judge on the labelled outputs that it has rated.

    Unless they refuse it, a locked judge keeps the lock's figures, and so the gate's margin.
    """
    runs, found = workspace.rated_runs("person"), None
    ratings = stored_ratings(workspace, judge, [*runs, *workspace.store.runs.all("anchors")])
    if ratings.height:
        labelled = replace(labelled_with_anchors(workspace, judge, runs), policy=policy)
        found = labelled.assess(ratings, rated_only=True)
    accuracy, sensitivity = _measured(found, judge.criterion)
    if not accuracy.refused and (approved := find_lock(workspace)):
        locked = approved.lock.judges.get(judge.name)
        if locked and not locked.provisional and not contract_changes(judge, locked):
            return Accuracy(verdict="accepted"), Sensitivity.of(locked.evidence, judge.criterion)
    return accuracy, sensitivity


def measure_recorded(workspace: Workspace, judge: JudgeRatings, policy: Policy) -> Measured:
    """Calibrate the judge on every labelled run that it rated, not only the two compared."""
    runs, store = workspace.rated_runs("person"), workspace.store
    for rated in recorded_judges(workspace, runs).values():
        if (rated.judge, rated.criterion_name) == (judge.judge, judge.criterion_name):
            people = store.ratings.frame(kind="person", runs=runs, reasons=False)
            people = people.filter(criterion=judge.criterion_name)
            outputs = LabelReader(workspace).described(store.runs.frame(runs), people)
            golden = GoldenSet.of(outputs, people, judge.criterion)
            found = calibrate_recorded(replace(judge, ratings=rated.ratings), golden, policy)
            return _measured(found, judge.criterion)
    return Accuracy(), None


def _measured(found: JudgeCalibration | None, criterion: Criterion) -> Measured:
    if found is None or not found.labelled or found.basis == "rank":
        return Accuracy(), None
    accuracy = Accuracy(verdict=found.verdict, findings=found.reasons)
    if found.one_kind:  # labels of one kind show no difference
        return accuracy, None
    return accuracy, Sensitivity.of(found.model_dump(), criterion)
