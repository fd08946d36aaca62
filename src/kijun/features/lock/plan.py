"""What a new lock would hold, worked out before any judge is asked."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from kijun.core.judges.columns import require_columns, seen_in_anchors
from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import blocking_checks, changes_to_policy, contract_changes
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import labelled_with_anchors
from kijun.features.gate import columns_shown
from kijun.features.lock.acceptance import AcceptanceTest
from kijun.features.lock.baseline import BaselineTrials
from kijun.features.lock.choose_anchors import choose_anchors, declined_anchors
from kijun.features.lock.provisional import unlabelled_anchors
from kijun.files.lock import LockedFiles
from kijun.i18n import tr
from kijun.records.lock import Anchor, Lock, LockedJudge
from kijun.records.outputs import Output, Run
from kijun.render.figures import listed

Anchors = dict[tuple[str, str], Anchor]  # by criterion and id


@dataclass(frozen=True)
class LockPlan:
    """Which judges are kept and which tested, and what becomes of the anchors."""

    workspace: Workspace
    approved: LockedFiles | None  # the last lock
    provisional: bool
    gating: list[Judge]
    kept: dict[str, LockedJudge]
    to_test: list[Judge]  # to accept anew, or under a provisional lock to freeze
    tests: list[AcceptanceTest]
    only_runs: list[Run]  # those whose labels test the judges, where `--run` narrows them
    in_force: Anchors
    anchors: Anchors  # the labelled ones, from now on
    declined: set[tuple[str, str]]  # dropped before they ever became anchors
    scored: list[Anchor]  # those that will show whether a judge has moved

    @property
    def before(self) -> Lock | None:
        return self.approved.lock if self.approved else None

    @property
    def added(self) -> list[Anchor]:
        """The anchors that are new, or that have new labels."""
        return [a for key, a in self.anchors.items() if _is_new(a, self.in_force.get(key))]

    @property
    def dropped(self) -> list[tuple[str, str]]:
        return sorted({*self.in_force, *self.declined} - self.anchors.keys())


def plan_lock(
    workspace: Workspace,
    approved: LockedFiles | None,
    in_force: Anchors,
    baseline: BaselineTrials,
    *,
    provisional: bool,
    to_test: Collection[str] | None,
    runs: Collection[str],
    drop_anchors: Collection[str],
) -> LockPlan:
    """Plan a lock, or refuse one that could not work.

    `to_test` names the judges to test. If it is empty, all are tested; with None, all are kept.
    """
    before, run, outputs = approved.lock if approved else None, baseline.run, baseline.outputs
    gating = _gating(workspace, run, outputs)
    tested = [] if to_test is None else [j for j in workspace.pick_judges(to_test) if j in gating]
    to_keep = (judge for judge in gating if judge not in tested)
    kept = {j.name: _as_locked(workspace, j, before, provisional) for j in to_keep}

    labelled_runs = _labelled_runs(workspace, runs, in_force)
    to_accept, dropped = [] if provisional else tested, _dropped(before, drop_anchors)
    tests = _acceptance_tests(workspace, to_accept, labelled_runs, in_force, dropped)
    declined = _declined(workspace, tests, in_force, drop_anchors)
    anchors = _anchors_after(in_force, tests, drop_anchors)
    if provisional:
        scored = approved.scored_anchors() if approved and kept else []
        scored += unlabelled_anchors(workspace, tested, run, outputs)
    else:
        scored = [*anchors.values()]
    _require_anchors(kept, scored)
    for judge in gating:
        require_columns(judge, seen_in_anchors(judge, scored), outputs, run.title)
    return LockPlan(
        workspace,
        approved,
        provisional,
        gating=gating,
        kept=kept,
        to_test=tested,
        tests=tests,
        only_runs=labelled_runs if runs else [],
        in_force=in_force,
        anchors=anchors,
        declined=declined,
        scored=scored,
    )


def _gating(workspace: Workspace, run: Run, outputs: Sequence[Output]) -> list[Judge]:
    """The judges that gate, each of which must be able to work on this baseline."""
    policies = workspace.config.gate
    if not policies and not blocking_checks(workspace):
        raise KijunError(
            tr("No judge gates and no check blocks, so a gate would pass anything."),
            tr("Add a [gate.NAME] entry for a judge to kijun.toml; it may be empty."),
        )
    if not outputs or len(outputs) < run.size:
        raise KijunError(
            tr("{run} is empty, or partly purged.", run=run.title), tr("Choose another baseline.")
        )
    for name, policy in policies.items():
        judge = workspace.judges[name]
        judge.require(columns_shown(judge, run), run.title)
        if missing := policy.high_risk.keys() - set(run.columns):
            raise KijunError(
                tr(
                    "gate.{judge}.high_risk names the slice {slice!r}, and {run} has none.",
                    judge=name,
                    slice=min(missing),
                    run=run.title,
                ),
                tr("Add that column to the outputs, or correct the name."),
            )
    return [workspace.judges[name] for name in policies]


def _as_locked(
    workspace: Workspace, judge: Judge, before: Lock | None, provisional: bool
) -> LockedJudge:
    """The judge's entry in the last lock, which may be kept under a tighter policy."""
    locked = before.judges.get(judge.name) if before else None
    changes, policy = contract_changes(judge, locked), workspace.config.gate[judge.name]
    changes += changes_to_policy(judge.name, policy, locked) if locked else []
    if provisional and (changes or not (locked and locked.provisional)):
        raise KijunError(
            tr("The judge {judge} is not as a provisional lock froze it.", judge=judge.name),
            tr("Lock with --provisional, and without --keep-judges."),
        )
    if locked and locked.provisional and not provisional:
        changes.append(tr("it was only frozen, by a provisional lock"))
    if changes or locked is None:
        raise KijunError(
            tr(
                "The judge {judge} must be accepted anew: {changes}.",
                judge=judge.name,
                changes=listed(changes),
            ),
            tr("Lock without --keep-judges, and with no --judge that leaves it out."),
        )
    return locked.model_copy(update={"policy": policy})


def _labelled_runs(workspace: Workspace, named: Collection[str], in_force: Anchors) -> list[Run]:
    """The runs whose labels test the judges. Beside any `named`, the anchors' own runs count."""
    anchored = {anchor.run for anchor in in_force.values() if named}
    names = {*named, *filter(workspace.store.runs.find, anchored)}
    return workspace.rated_runs("person", sorted(names))


def _acceptance_tests(
    workspace: Workspace,
    judges: Iterable[Judge],
    labelled_runs: Collection[Run],
    in_force: Anchors,
    dropped: Collection[str],
) -> list[AcceptanceTest]:
    tests = []
    for judge in judges:
        labelled = labelled_with_anchors(workspace, judge, labelled_runs, dropped)
        labelled.require_visible(labelled_runs)
        anchors = choose_anchors(workspace, labelled, [*in_force.values()], dropped)
        tests.append(AcceptanceTest(workspace, labelled, anchors))
    return tests


def _dropped(before: Lock | None, named: Collection[str]) -> set[str]:
    """The ids of the anchors dropped now or earlier, which are never drawn again."""
    return {*named, *(id for file in (before.anchors if before else ()) for _, id in file.dropped)}


def _declined(
    workspace: Workspace, tests: Iterable[AcceptanceTest], in_force: Anchors, named: Collection[str]
) -> set[tuple[str, str]]:
    """The labelled outputs that are dropped before they ever become anchors."""
    new = set(named) - {id for _, id in in_force}
    declined = {key for test in tests for key in declined_anchors(workspace, test.labelled, new)}
    if unknown := new - {id for _, id in declined}:
        raise KijunError(
            tr("No anchor has the id {id!r}.", id=min(unknown)),
            tr("The ids are in evals/anchors/."),
        )
    return declined


def _anchors_after(
    in_force: Anchors, tests: Sequence[AcceptanceTest], dropped: Collection[str]
) -> Anchors:
    chosen_anew = {test.labelled.judge.criterion_name for test in tests}
    rest = (a for a in in_force.values() if a.criterion not in chosen_anew and a.id not in dropped)
    chosen = (anchor for test in tests for anchor, _ in test.anchors.pairs)
    return {(anchor.criterion, anchor.id): anchor for anchor in (*rest, *chosen)}


def _require_anchors(kept: Mapping[str, LockedJudge], anchors: Sequence[Anchor]) -> None:
    for name, judge in kept.items():
        if not any(anchor.criterion == judge.criterion for anchor in anchors):
            raise KijunError(
                tr(
                    "That would leave the judge {judge} with no anchor to show that it has not "
                    "moved.",
                    judge=name,
                ),
                tr("Label other outputs, and lock without --keep-judges."),
            )


def _is_new(anchor: Anchor, was: Anchor | None) -> bool:
    return was is None or (was.labels, was.opinions) != (anchor.labels, anchor.opinions)
