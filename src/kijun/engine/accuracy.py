"""Measuring a judge against people from what is already stored, with no call."""

from dataclasses import replace

from kijun.analysis.calibration import Golden, JudgeCalibration
from kijun.analysis.gate.accuracy import Accuracy
from kijun.analysis.sensitivity import Sensitivity
from kijun.engine.calibrating import LabelReader, labelled_with_anchors
from kijun.engine.locked import contract_changes, find_lock
from kijun.engine.recorded import Rated, recorded_judges
from kijun.engine.scoring import stored_ratings
from kijun.engine.workspace import Workspace
from kijun.raters.judges import Judge
from kijun.records.criteria import Criterion
from kijun.records.policy import Policy

Measured = tuple[Accuracy, Sensitivity | None]


def measure_live(workspace: Workspace, judge: Judge, policy: Policy) -> Measured:
    """On the labelled outputs that it has rated. Where they settle nothing, its lock may."""
    runs, found = workspace.rated_runs("person"), None
    ratings = stored_ratings(workspace, judge, [*runs, *workspace.store.runs.all("anchors")])
    if ratings.height:
        labelled = replace(labelled_with_anchors(workspace, judge, runs), policy=policy)
        found = labelled.assess(ratings, rated_only=True)
    accuracy, sensitivity = _measured(found, judge.criterion)
    if accuracy.verdict in (None, "need_labels") and (approved := find_lock(workspace)):
        locked = approved.lock.judges.get(judge.name)
        if locked and not contract_changes(judge, locked):
            return Accuracy(verdict="accepted"), Sensitivity.of(locked.evidence, judge.criterion)
    return accuracy, sensitivity


def measure_recorded(workspace: Workspace, judge: Rated, policy: Policy) -> Measured:
    """On every labelled run that it rated, and not only the two that are compared."""
    runs, store = workspace.rated_runs("person"), workspace.store
    for rated in recorded_judges(workspace, runs).values():
        if (rated.judge, rated.criterion_name) == (judge.judge, judge.criterion_name):
            people = store.ratings.frame(kind="person", runs=runs, reasons=False)
            people = people.filter(criterion=judge.criterion_name)
            outputs = LabelReader(workspace).described(store.runs.frame(runs), people)
            golden = Golden.of(outputs, people, judge.criterion)
            found = replace(judge, ratings=rated.ratings).assess(golden, policy)
            return _measured(found, judge.criterion)
    return Accuracy(), None


def _measured(found: JudgeCalibration | None, criterion: Criterion) -> Measured:
    if found is None or not found.labelled or found.basis == "rank":
        return Accuracy(), None
    accuracy = Accuracy(verdict=found.verdict, findings=found.reasons)
    if found.limits["min_kappa"].observed is None:  # labels of one kind show no difference
        return accuracy, None
    return accuracy, Sensitivity.of(found.model_dump(), criterion)
