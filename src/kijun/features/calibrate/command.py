"""`calibrate`: measure each judge of a project, live or recorded, against people's labels."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import due_because, find_lock
from kijun.core.ratings.golden import GoldenSet
from kijun.core.ratings.recorded import named_judges, recorded_judges
from kijun.core.ratings.scoring import ensure_rated
from kijun.core.ratings.thresholds import Thresholds, by_judge, cut_at
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate.analysis.advice import little_gain
from kijun.features.calibrate.analysis.golden_audit import audit_golden_set, judges_supported
from kijun.features.calibrate.analysis.judge import JudgeCalibration, ProjectFacts
from kijun.features.calibrate.analysis.people import among_people
from kijun.features.calibrate.arguments import policy_keys, require_high_risk
from kijun.features.calibrate.labels import JudgeLabels, LabelReader, calibrate_recorded
from kijun.features.calibrate.report import Calibration
from kijun.i18n import tr
from kijun.records.lock import PROVISIONAL, Lock
from kijun.records.outputs import NAMED_BY_USER
from kijun.records.policy import Policy
from kijun.records.ratings import SUBJECT
from kijun.render.figures import listed

_RECENT = 30  # runs whose slices the golden set should cover
_ONLY_THESE_RUNS = tr(
    "Only the runs that --run names are measured. `kijun lock` also tests the judge on the labels "
    "that the last lock knew."
)


def calibrate(
    workspace: Workspace,
    *,
    runs: Collection[str] = (),
    judges: Collection[str] = (),
    threshold: Thresholds = None,
    fresh: bool = False,
    policy: Mapping[str, Any] | None = None,
) -> Calibration:
    """Measure each judge, live or recorded, against people's labels on every labelled run.

    The lock's anchors count too, unless `runs` names the only runs to measure. A live judge is
    asked only about the labelled outputs that it has not rated, or with `fresh` about all of them.
    `threshold` cuts recorded scores: one number, or one for each judge by name. `policy`
    is a what-if: keys of [gate.NAME] that replace each judge's own, in this report alone.
    """
    what_if = policy_keys(policy)

    config, labelled_runs = workspace.config, workspace.rated_runs("person", runs)
    recorded = recorded_judges(workspace, labelled_runs)
    live, recorded = named_judges(workspace, judges, recorded)
    thresholds = by_judge(threshold, sorted({rated.judge for rated in recorded.values()}))
    people = workspace.store.ratings.frame(kind="person", runs=labelled_runs, reasons=False)
    reader = LabelReader(workspace)
    whole_runs = workspace.store.runs.frame(labelled_runs)
    outputs = reader.described(whole_runs, people)
    require_high_risk(outputs, Policy().with_keys(what_if))
    suite = max(whole_runs.unique(["run", "case_id"])["run"].unique_counts(), default=None)
    golden = {
        name: GoldenSet.of(outputs, people.filter(criterion=name), criterion)
        for name, criterion in config.criteria.items()
    }
    if not live and not any(found.subjects.height for found in golden.values()):
        raise KijunError(
            tr("No output has a label from people under the criteria of kijun.toml."),
            tr("Add labels with `kijun add labels FILE --run NAME`, or label with `kijun serve`."),
        )

    approved = find_lock(workspace)
    found = ((reader.stored if runs else reader.with_anchors)(j, outputs, people) for j in live)
    live_labels = [
        replace(labelled, policy=labelled.policy.with_keys(what_if)) for labelled in found
    ]
    if any(labelled.anchors.pairs for labelled in live_labels):
        labelled_runs += workspace.store.runs.all("anchors")
    with Runner(workspace) as runner:
        only = {labelled.judge.name: labelled.keys for labelled in live_labels}
        ratings = ensure_rated(runner, live, labelled_runs, only, fresh)
    for labelled in sorted(live_labels, key=lambda found: found.judge.name not in config.gate):
        if not (runner.cut_short and _unfinished(labelled, ratings[labelled.judge.name], fresh)):
            labelled.record_try(ratings[labelled.judge.name])
    assessed = {}
    for labelled in live_labels:
        judge = labelled.judge
        facts = _due(judge, approved.lock if approved else None, labelled.policy)
        facts["gates"] = judge.name in config.gate
        unfinished = _unfinished(labelled, ratings[judge.name], fresh) if runner.cut_short else None
        assessed[judge.name] = labelled.assess(
            ratings[judge.name],
            rated_only=bool(unfinished),
            unfinished=unfinished,
            suite=suite,
            **facts,
        )
    for name, rated in recorded.items():
        if golden[rated.criterion_name].subjects.height:
            cut = cut_at(rated, thresholds.get(rated.judge))
            assessed[name] = calibrate_recorded(
                cut, golden[rated.criterion_name], Policy().with_keys(what_if)
            )
    if judges:
        golden = {name: golden[name] for name in golden if _judged(assessed, name)}
    notes = _notes_on_lock(approved.lock, runs) if approved else []
    kappas = {name: judge.kappa.value for name, judge in assessed.items()}
    notes += filter(None, (little_gain(j.name, kappas, j.config.panel or ()) for j in live))
    if what_if:
        notes.append(tr("This is a what-if. `kijun lock` uses the policy in kijun.toml."))
    return runner.with_usage(
        _report(workspace, assessed, golden, live_labels, people, notes, what_if)
    )


def _notes_on_lock(lock: Lock, runs: Collection[str]) -> list[str]:
    if lock.provisional:
        return [PROVISIONAL]
    return [_ONLY_THESE_RUNS] if runs else []


def _unfinished(labelled: JudgeLabels, ratings: pl.DataFrame, fresh: bool) -> str | None:
    """What `--max-calls` left undone, which is neither the judge's fault nor ground to accept."""
    asked = labelled.people.join(ratings, on=SUBJECT, how="semi")
    done, total = asked.n_unique(SUBJECT), labelled.people.n_unique(SUBJECT)
    if done < total:
        return tr(
            "The judge has been asked about only {done:,} of {total:,} labelled rows.",
            done=done,
            total=total,
        )
    return tr("The calls ran out, so some of these verdicts may not be fresh.") if fresh else None


def _due(judge: Judge, lock: Lock | None, policy: Policy) -> ProjectFacts:
    """When a locked judge must be calibrated again, and why if that is now."""
    locked = lock.judges.get(judge.name) if lock else None
    if locked is None or locked.provisional:
        return {}
    return {"due": locked.due(policy), "due_because": due_because(judge, locked, policy)}


def _report(
    workspace: Workspace,
    assessed: Mapping[str, JudgeCalibration],
    golden: Mapping[str, GoldenSet],
    live_labels: Collection[JudgeLabels],
    people: pl.DataFrame,
    notes: list[str],
    what_if: dict[str, Any],
) -> Calibration:
    config, store = workspace.config, workspace.store
    traffic = store.runs.frame(store.runs.all(*NAMED_BY_USER)[-_RECENT:])
    audits = {}
    for name, labels in golden.items():
        its_judges = _judged(assessed, name)
        policies = (config.gate[judge] for judge in its_judges if judge in config.gate)
        strictest = min(policies, key=lambda policy: policy.max_false_accept, default=Policy())
        examples = {judge: found.examples for judge, found in its_judges.items()}
        audits[name] = audit_golden_set(labels, strictest.with_keys(what_if), traffic, examples)
    gating = {
        labelled.judge.name: (labelled.golden, labelled.policy)
        for labelled in live_labels
        if labelled.judge.name in config.gate
    }
    if unused := sorted(set(people["criterion"].unique()) - set(config.criteria)):
        notes = [
            *notes,
            tr("Unused, since kijun.toml has no such criterion: {names}.", names=listed(unused)),
        ]
    return Calibration(
        judges=assessed,
        people={name: among_people(labels) for name, labels in golden.items()},
        golden_set=audits,
        support=judges_supported(gating) if len(gating) > 1 else None,
        notes=notes,
        what_if=what_if,
    )


def _judged(
    assessed: Mapping[str, JudgeCalibration], criterion: str
) -> dict[str, JudgeCalibration]:
    return {name: found for name, found in assessed.items() if found.criterion == criterion}
