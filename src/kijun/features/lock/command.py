"""`lock`: accept each gating judge, then write anchors, baseline and `kijun.lock` for git."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from kijun.core.checks.run import run_checks
from kijun.core.git_guard import LockGuard
from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import blocking_checks, contract_changes, find_lock
from kijun.core.ratings.scoring import finish
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.features.gate import BestToLock
from kijun.features.generate import GivenSystem
from kijun.features.lock.acceptance import AcceptanceTest
from kijun.features.lock.amendments import amendments
from kijun.features.lock.baseline import BaselineTrials, starting_baseline
from kijun.features.lock.plan import LockPlan, plan_lock
from kijun.features.lock.provisional import Freeze, with_judges_to_freeze
from kijun.features.lock.report import Acceptance, FrozenJudge, LockReport
from kijun.features.lock.uncaught import uncaught
from kijun.features.probe import Planted
from kijun.files.destinations import require_writable
from kijun.files.lock import BASELINE, BEST, LOCK, anchors_path, write_locked
from kijun.files.options import ReadOptions, Source
from kijun.records.base import digest, digest_of_list
from kijun.records.lock import UNLABELLED, Amendment, AnchorFile, Baseline, Lock, LockedJudge
from kijun.records.outputs import Output, Run
from kijun.records.policy import Policy
from kijun.store.documents import DocumentKind

LOCK_REPORT = DocumentKind("lock", LockReport)


def lock(
    workspace: Workspace,
    baseline: Source | None = None,
    *,
    system: GivenSystem | None = None,
    cases: Source | None = None,
    trials: int | None = None,
    reason: str | None = None,
    runs: Collection[str] = (),
    judges: Collection[str] = (),
    keep_judges: bool = False,
    provisional: bool = False,
    bundle: str | Path | None = None,
    drop_anchors: Collection[str] = (),
    allow_production: str | None = None,
    allow_personal: str | None = None,
    options: ReadOptions | None = None,
) -> LockReport:
    """Accept each gating judge, then write the anchors, the baseline and `kijun.lock`.

    With no `baseline`, the one that is already locked stays.
    `keep_judges` only moves the baseline, with no call. Nothing is written unless every judge is
    accepted. Loosening the gate, or changing an anchor, needs a `reason`. So does a new baseline
    that has not passed the gate, as the store or the gate's `bundle` shows. Production text
    is refused and shown, with the code to give as `allow_production` once a person has read it.
    Values that look like personal data are too, with a code for `allow_personal`.
    Any `reason` also resets the best level, which later candidates are held to.

    A `provisional` lock needs no label. It freezes every live judge on unlabelled anchors, and
    accepts none. With `keep_judges`, such a lock stays provisional.

    A `system` adds fresh trials to the baseline, up to `trials`, or as many as the suite needs.
    The baseline is then by default the candidate that `gate` last generated, or made from `cases`.
    """
    approved = find_lock(workspace)
    held = approved.lock if approved and keep_judges else None
    provisional = provisional or bool(held and held.provisional)
    only = [*runs, *judges, *drop_anchors]
    workspace = with_judges_to_freeze(workspace, held, only) if provisional else workspace
    in_force = {(a.criterion, a.id): a for a in (approved.anchors() if approved else ())}
    with Runner(workspace) as runner:
        start = starting_baseline(
            runner,
            approved,
            baseline=baseline,
            system=system,
            cases=cases,
            trials=trials,
            bundle=bundle,
            keep_judges=keep_judges,
            options=options,
        )
        if start is None:
            return runner.with_usage(LockReport(baseline="", cases=0))
        plan = plan_lock(
            workspace,
            approved,
            in_force,
            start,
            provisional=provisional,
            to_test=None if keep_judges else judges,
            runs=runs,
            drop_anchors=drop_anchors,
        )
        changes, best = amendments(plan, start, reason, bundle)
        guard = LockGuard(workspace, approved, plan.added, allow_production, allow_personal)
        guard.check(start.outputs)
        tested = _test_judges(runner, plan, start)
    finish(runner, [*tested.groups, *start.groups])
    report_of = partial(
        LockReport,
        judges=tested.found,
        frozen=tested.frozen,
        kept=list(plan.kept),
        provisional=provisional,
        baseline=start.run.title,
        run=start.run.name,
        cases=len({output.case_id for output in start.outputs}),
    )
    if tested.locked is None or runner.cut_short:
        return runner.with_usage(report_of(not_tested=len(plan.tests) - len(tested.found)))

    outputs = start.finish(guard.check)
    checked = run_checks(workspace, start.run)
    amended = [Amendment(time=tested.time, changes=changes, reason=reason)] if changes else []
    new_lock, files = _contents(plan, start, tested.locked, tested.time, amended, best)
    policies = workspace.config.gate
    report_of = partial(
        report_of,
        files=write_locked(workspace.root, new_lock, files),
        power=start.powers(new_lock.judges),
        unchecked=provisional and not new_lock.checks,
        failing_checks=checked.blocking,
        no_high_risk=[name for name, p in policies.items() if _marks_nothing(p, outputs)],
        uncaught=[] if plan.kept else uncaught(workspace, outputs, tested.planted),
        amendments=changes,
        best_forgotten=_best_forgotten(plan.gating, plan.before),
    )
    saved = report_of(
        judges={name: judge.unquoted() for name, judge in tested.found.items()},
        frozen={name: judge.unquoted() for name, judge in tested.frozen.items()},
    )
    workspace.store.documents.save(LOCK_REPORT, start.run.name, runner.with_usage(saved))
    return runner.with_usage(report_of())


@dataclass(frozen=True)
class _TestedJudges:
    """What asking the judges showed, and all that they might have been asked."""

    found: dict[str, Acceptance]
    frozen: dict[str, FrozenJudge]
    locked: dict[str, LockedJudge] | None  # their entries; None unless every one was accepted
    time: datetime
    groups: list[TaskGroup]

    @property
    def planted(self) -> list[Planted]:
        return [j.planted for j in self.found.values()] + [j.planted for j in self.frozen.values()]


def _test_judges(runner: Runner, plan: LockPlan, start: BaselineTrials) -> _TestedJudges:
    """Accept or freeze each judge. If none is refused, complete the baseline and score it."""
    workspace = plan.workspace
    # A judge with no label refuses the lock, so the others are not worth their calls.
    tests = [test for test in plan.tests if test.labelled.people.is_empty()] or plan.tests
    to_freeze = plan.to_test if plan.provisional else []
    freezes = {judge.name: Freeze(workspace, judge, plan.scored) for judge in to_freeze}
    freezing = [group for freeze in freezes.values() for group in freeze.task_groups]
    groups = [group for test in tests for group in test.task_groups] + freezing
    require_writable(*(workspace.root / path for path in (LOCK, BASELINE, anchors_path(1))))
    to_score = plan.gating if start.maker else plan.to_test
    start.plan(runner, to_score, *groups)

    likely = [group for test in tests for group in test.likely]
    likely += [*freezing, *start.likely(plan.to_test)]
    # Judges of one criterion are numbered as tries, which must not follow who answers first.
    in_step = len({test.labelled.judge.criterion_name for test in tests}) < len(tests)
    tested = runner.side_by_side([test.rounds(runner) for test in tests], likely, in_step)
    found = {t.labelled.judge.name: seen for t, seen in zip(tests, tested, strict=True)}
    scores = runner.side_by_side([f.rounds(runner) for f in freezes.values()], likely)
    frozen = {name: seen for name, seen in zip(freezes, scores, strict=True) if seen}

    now = datetime.now(UTC).replace(microsecond=0)
    locked = _all_accepted(tests, found, plan.kept, now)
    if locked is not None and not runner.cut_short:
        locked |= {name: freezes[name].locked(seen, now) for name, seen in frozen.items()}
        start.complete(runner, locked, to_score)
    return _TestedJudges(found, frozen, locked, now, groups)


def _contents(
    plan: LockPlan,
    start: BaselineTrials,
    judges: Mapping[str, LockedJudge],
    now: datetime,
    amended: Sequence[Amendment],
    best: BestToLock,
) -> tuple[Lock, dict[str, Iterable[dict[str, Any]]]]:
    """The new lock, and the rows of each file that is written with it."""
    before, outputs = plan.before, start.outputs
    files: dict[str, Iterable[dict[str, Any]]] = {BASELINE: (output.row for output in outputs)}
    versions = list(before.anchors if before else ())
    if best.record or (before and before.best):
        files[BEST] = best.rows
    if plan.added or plan.dropped:
        new = [anchor.model_dump(mode="json") for anchor in plan.added]
        versions.append(AnchorFile(digest=digest(new), dropped=plan.dropped))
        files[anchors_path(len(versions))] = new
    if plan.provisional:
        files[UNLABELLED] = [anchor.model_dump(mode="json") for anchor in plan.scored]
    new_lock = Lock(
        created=now,
        amendments=[*(before.amendments if before else ()), *amended],
        baseline=_baseline(start.run, digest_of_list(o.row for o in outputs), before),
        best=best.record,
        anchors=versions,
        unlabelled=digest(files[UNLABELLED]) if plan.provisional else None,
        checks=blocking_checks(plan.workspace),
        slices=tuple(sorted(plan.workspace.config.slices)),
        judges={name: start.with_verdicts(name, judges[name]) for name in sorted(judges)},
    )
    return new_lock, files


def _best_forgotten(gating: Iterable[Judge], before: Lock | None) -> dict[str, str]:
    """The best baseline that each changed judge loses. Even an edited comment changes a judge."""
    if not (before and before.best):
        return {}
    changed = {j.name for j in gating if contract_changes(j, before.judges.get(j.name))}
    return {name: run for name, run in before.best.runs.items() if name in changed}


def _all_accepted(
    tests: Sequence[AcceptanceTest],
    found: Mapping[str, Acceptance],
    kept: Mapping[str, LockedJudge],
    now: datetime,
) -> dict[str, LockedJudge] | None:
    """Each gating judge's entry in the new lock, or None unless all were accepted."""
    if any(judge.verdict != "accepted" for judge in found.values()):
        return None
    tested = zip(found, tests, strict=True)
    return {**kept, **{name: test.locked(found[name], now) for name, test in tested}}


def _marks_nothing(policy: Policy, outputs: Iterable[Output]) -> bool:
    marked = (policy.is_high_risk(output) for output in outputs)
    return bool(policy.high_risk) and not any(marked)


def _baseline(run: Run, content: str, before: Lock | None) -> Baseline:
    """The lock's record of `run`. An unchanged file keeps its earlier name and versions."""
    if before and before.baseline.digest == content and run.role == "file":
        return before.baseline
    return Baseline(
        digest=content,
        outputs=run.size,
        run=run.title,
        product_version=run.product_version,
        dataset_version=run.dataset_version,
        settings=run.settings,
    )
