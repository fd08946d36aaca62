"""The changes that a new lock may make only with a reason, which it then keeps."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kijun.core.baseline_marks import lost_marks
from kijun.core.lock_changes import loosened_checks
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import ANCHORS_ALONE
from kijun.features.gate import BestToLock, best_after
from kijun.features.lock.acceptance import AcceptanceTest
from kijun.features.lock.baseline import BaselineTrials
from kijun.features.lock.plan import Anchors, LockPlan
from kijun.features.lock.promotion import promotion
from kijun.files.lock import LOCK
from kijun.i18n import joined, sentences, tr, trn
from kijun.records.lock import Lock
from kijun.render.figures import listed


def amendments(
    plan: LockPlan, baseline: BaselineTrials, reason: str | None, bundle: str | Path | None
) -> tuple[list[str], BestToLock]:
    """The changes that `reason` excuses, and the best baselines to keep, which any reason resets.

    Without a reason, any such change is refused.
    """
    workspace, approved, before = plan.workspace, plan.approved, plan.before
    loosened = _loosened(workspace, before, plan.provisional)
    loosened += _altered(plan.in_force, plan.anchors)
    loosened += lost_marks(workspace, approved, baseline.outputs) if approved else []
    loosened += _labels_left_out(plan) if plan.only_runs else []
    promoted = promotion(workspace, approved, baseline.run, baseline.outputs, bundle)
    untested = _changed_on_anchors_alone(plan.tests)
    changes = [*loosened, *filter(None, [promoted.unearned]), *untested]
    resets = bool(before and (before.best or promoted.passed or promoted.unearned))
    if reason and reason.strip():
        if resets:
            changes.append(tr("the best level was reset to that of {run}", run=baseline.run.title))
        return changes, BestToLock()
    if changes:
        raise _reason_wanted(loosened, promoted.unearned, untested, resets)
    if approved is None:
        return [], BestToLock()
    return [], best_after(workspace, approved, baseline.outputs, promoted.passed)


def _loosened(workspace: Workspace, before: Lock | None, provisional: bool) -> list[str]:
    if before is None:
        return []
    changes = loosened_checks(workspace, before)
    if provisional and not before.provisional:
        changes.append(tr("the full lock is replaced by a provisional one"))
    # Accepted judges may take the place of frozen ones, some of which never gated.
    completes = before.provisional and not provisional and workspace.config.gate
    for name, locked in before.judges.items():
        if policy := workspace.config.gate.get(name):
            changes += [
                tr("gate.{judge}: {change}", judge=name, change=change)
                for change in locked.loosened_by(policy)
            ]
            criterion, was = workspace.judges[name].criterion, locked.reading["pass_from"]
            if was in criterion.passing[1:]:
                changes.append(
                    tr(
                        "{judge}: pass_from went from {old} to {new}",
                        judge=name,
                        old=was,
                        new=criterion.pass_from,
                    )
                )
        elif not completes:
            changes.append(tr("the judge {judge} no longer gates", judge=name))
    return changes


def _altered(in_force: Anchors, anchors: Anchors) -> list[str]:
    changes: list[str] = []
    if ids := [id for _, id in sorted(in_force.keys() - anchors)]:
        changes.append(
            trn(
                "{n:,} anchor dropped: {ids}",
                "{n:,} anchors dropped: {ids}",
                len(ids),
                ids=listed(ids),
            )
        )
    if ids := [a.id for key, a in in_force.items() if a.labels != anchors.get(key, a).labels]:
        changes.append(
            trn(
                "{n:,} anchor relabelled: {ids}",
                "{n:,} anchors relabelled: {ids}",
                len(ids),
                ids=listed(ids),
            )
        )
    return changes


def _labels_left_out(plan: LockPlan) -> list[str]:
    """Name the runs that were labelled since the last lock, and would test no judge."""
    before, store = plan.before, plan.workspace.store
    locked = before.judges.values() if before and not before.provisional else ()
    criteria = {test.labelled.judge.criterion_name for test in plan.tests}
    since = {judge.criterion: judge.accepted for judge in locked if judge.criterion in criteria}
    keys = store.ratings.runs_rated_by("person", since) - {run.key for run in plan.only_runs}
    if names := [run.name for run in store.runs.all() if run.key in keys]:
        return [tr("--run leaves out labels added since the last lock: {runs}", runs=listed(names))]
    return []


def _changed_on_anchors_alone(tests: Iterable[AcceptanceTest]) -> list[str]:
    """The changed judges that only anchors test, which lack any label added since the lock."""
    return [
        tr("The judge {judge} has changed, and was tested on the anchors alone.", judge=name)
        for name in (t.labelled.judge.name for t in tests if t.labelled.changed_on_anchors_alone)
    ]


def _reason_wanted(
    loosened: Sequence[str], unearned: str | None, untested: Sequence[str], resets: bool
) -> KijunError:
    """The error that asks for --reason. One reason excuses everything, so it names all."""
    problems, fixes = [], []
    if loosened:
        heading = tr("This lock loosens the gate or alters its anchors:")
        problems.append(joined("\n  ", [heading, *loosened]))
    if unearned:
        problems.append(joined("\n  ", [tr("A baseline must first pass the gate:"), unearned]))
        fixes.append(
            tr(
                "Gate it under the {lock} that git holds, or give the --bundle of the gate that "
                "passed it.",
                lock=LOCK,
            )
        )
    if untested:
        problems.append(ANCHORS_ALONE)
        fixes.append(tr("Lock where the labels are kept, or set KIJUN_STORE to that store."))
    fixes.append(
        tr(
            "To lock anyway, say why with {option}. It is kept in {lock}.",
            option='--reason "..."',
            lock=LOCK,
        )
    )
    if resets:
        fixes.append(
            tr(
                "Any reason also resets the best level, so later candidates are no longer compared "
                "with an earlier, better baseline."
            )
        )
    return KijunError(joined("\n", problems), sentences(*fixes))
