"""`lock`: accept each gating judge, then write anchors, baseline and `kijun.lock` for git."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from kijun.core.baseline_marks import lost_marks
from kijun.core.checks.run import run_checks
from kijun.core.git_guard import guard_lock
from kijun.core.judges.columns import require_columns, seen_in_anchors
from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import (
    blocking_checks,
    changes_to_policy,
    contract_changes,
    find_lock,
    loosened_checks,
)
from kijun.core.ratings.scoring import finish
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import ANCHORS_ALONE, labelled_with_anchors
from kijun.features.gate import BestToLock, best_after, columns_shown
from kijun.features.generate import GivenSystem
from kijun.features.lock.acceptance import AcceptanceTest
from kijun.features.lock.baseline import starting_baseline
from kijun.features.lock.choose_anchors import choose_anchors, declined_anchors
from kijun.features.lock.promotion import promotion
from kijun.features.lock.provisional import Freeze, unlabelled_anchors, with_judges_to_freeze
from kijun.features.lock.report import Acceptance, LockReport
from kijun.features.lock.uncaught import uncaught
from kijun.files.destinations import require_writable
from kijun.files.lock import BASELINE, BEST, LOCK, anchors_path, write_locked
from kijun.files.options import ReadOptions, Source
from kijun.i18n import joined, sentences, tr, trn
from kijun.records.base import digest
from kijun.records.lock import (
    UNLABELLED,
    Amendment,
    Anchor,
    AnchorFile,
    Baseline,
    Lock,
    LockedJudge,
)
from kijun.records.outputs import Output, Run
from kijun.records.policy import Policy
from kijun.render.figures import listed
from kijun.store.documents import DocumentKind

Anchors = dict[tuple[str, str], Anchor]  # by criterion and id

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
    before = approved.lock if approved else None
    held = before if keep_judges else None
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
            options=options,
        )
        if start is None:
            return runner.with_usage(LockReport(baseline="", cases=0))
        run, outputs = start.run, start.outputs
        gating = _gating(workspace, run, outputs)
        to_test = [] if keep_judges else [j for j in workspace.pick_judges(judges) if j in gating]
        to_keep = (judge for judge in gating if judge not in to_test)
        kept = {j.name: _as_locked(workspace, j, before, provisional) for j in to_keep}
        to_accept, to_freeze = ([], to_test) if provisional else (to_test, [])
        labelled_runs = _labelled_runs(workspace, runs, in_force)
        tests = _acceptance_tests(
            workspace, to_accept, labelled_runs, in_force, _dropped(before, drop_anchors)
        )
        declined = _declined(workspace, tests, in_force, drop_anchors)
        anchors = _anchors_after(in_force, tests, drop_anchors)
        scored = approved.scored_anchors() if approved and kept else []
        scored += unlabelled_anchors(workspace, to_freeze, run, outputs)
        scored = scored if provisional else [*anchors.values()]
        _require_anchors(kept, scored)
        _require_anchors_columns(gating, scored, run, outputs)
        added = [anchor for key, anchor in anchors.items() if _is_new(anchor, in_force.get(key))]
        loosened = [*_loosened(workspace, before, provisional), *_altered(in_force, anchors)]
        loosened += lost_marks(workspace, approved, outputs) if approved else []
        loosened += _labels_left_out(workspace, before, to_accept, labelled_runs) if runs else []
        promoted = promotion(workspace, approved, run, bundle)
        untested = _changed_on_anchors_alone(tests)
        changes = [*loosened, *filter(None, [promoted.unearned]), *untested]
        resets = bool(before and (before.best or promoted.passed or promoted.unearned))
        best = BestToLock()
        if reason and reason.strip():
            if resets:
                changes.append(tr("the best level was reset to that of {run}", run=run.title))
        elif changes:
            raise _reason_wanted(loosened, promoted.unearned, untested, resets)
        elif approved:
            best = best_after(workspace, approved, outputs, promoted.passed)
        guard = partial(
            guard_lock,
            workspace,
            approved,
            anchors=added,
            code=allow_production,
            personal_code=allow_personal,
        )
        guard(outputs)

        # A judge with no label refuses the lock, so the others are not worth their calls.
        tests = [test for test in tests if test.labelled.people.is_empty()] or tests
        not_tested = len(to_accept) - len(tests)
        freezes = {judge.name: Freeze(workspace, judge, scored) for judge in to_freeze}
        groups = [group for test in tests for group in test.task_groups]
        groups += [group for freeze in freezes.values() for group in freeze.task_groups]
        require_writable(*(workspace.root / path for path in (LOCK, BASELINE, anchors_path(1))))
        to_score = gating if start.maker else to_test
        start.plan(runner, to_score, *groups)
        likely = [group for test in tests for group in test.likely]
        likely += [group for freeze in freezes.values() for group in freeze.task_groups]
        likely += start.likely(to_test)
        tested = runner.side_by_side([test.rounds(runner) for test in tests], likely)
        found = {t.labelled.judge.name: seen for t, seen in zip(tests, tested, strict=True)}
        scores = runner.side_by_side([f.rounds(runner) for f in freezes.values()], likely)
        frozen = {name: seen for name, seen in zip(freezes, scores, strict=True) if seen}
        now = datetime.now(UTC).replace(microsecond=0)
        locked = _all_accepted(tests, found, kept, now)
        if locked is not None and not runner.cut_short:
            locked |= {name: freezes[name].locked(seen, now) for name, seen in frozen.items()}
            start.complete(runner, locked, to_score)
    finish(runner, [*groups, *start.groups])
    run, size = start.run, len({output.case_id for output in outputs})
    report_of = partial(LockReport, judges=found, kept=list(kept), baseline=run.title, cases=size)
    report_of = partial(report_of, provisional=provisional, frozen=frozen, run=run.name)
    if locked is None or runner.cut_short:
        return runner.with_usage(report_of(not_tested=not_tested))

    outputs = start.finish(guard)
    checked = run_checks(workspace, run)
    rows = [output.row for output in outputs]
    files, versions = {BASELINE: rows}, list(before.anchors if before else ())
    if best.record or (before and before.best):
        files[BEST] = best.rows
    dropped = sorted({*in_force, *declined} - anchors.keys())
    if added or dropped:
        new = [anchor.model_dump(mode="json") for anchor in added]
        versions.append(AnchorFile(digest=digest(new), dropped=dropped))
        files[anchors_path(len(versions))] = new
    files |= {UNLABELLED: [a.model_dump(mode="json") for a in scored]} if provisional else {}
    amended = [Amendment(time=now, changes=changes, reason=reason)] if changes else []
    new_lock = Lock(
        created=now,
        amendments=[*(before.amendments if before else ()), *amended],
        baseline=_baseline(run, digest(rows), before),
        best=best.record,
        anchors=versions,
        unlabelled=digest(files[UNLABELLED]) if provisional else None,
        checks=blocking_checks(workspace),
        slices=tuple(sorted(workspace.config.slices)),
        judges={name: start.with_verdicts(name, locked[name]) for name in sorted(locked)},
    )
    policies = workspace.config.gate
    planted = [j.planted for j in found.values()] + [j.planted for j in frozen.values()]
    report_of = partial(
        report_of,
        files=write_locked(workspace.root, new_lock, files),
        power=start.powers(new_lock.judges),
        unchecked=provisional and not new_lock.checks,
        failing_checks=checked.blocking,
        no_high_risk=[name for name, p in policies.items() if _marks_nothing(p, outputs)],
        uncaught=[] if kept else uncaught(workspace, outputs, planted),
        amendments=changes,
        best_forgotten=_best_forgotten(gating, before),
    )
    saved = report_of(
        judges={name: judge.unquoted() for name, judge in found.items()},
        frozen={name: judge.unquoted() for name, judge in frozen.items()},
    )
    workspace.store.documents.save(LOCK_REPORT, run.name, runner.with_usage(saved))
    return runner.with_usage(report_of())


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


def _best_forgotten(gating: Iterable[Judge], before: Lock | None) -> dict[str, str]:
    """The best baseline that each changed judge loses. Even an edited comment changes a judge."""
    if not (before and before.best):
        return {}
    changed = {j.name for j in gating if contract_changes(j, before.judges.get(j.name))}
    return {name: run for name, run in before.best.runs.items() if name in changed}


def _require_anchors_columns(
    gating: Iterable[Judge], anchors: Sequence[Anchor], run: Run, outputs: Sequence[Output]
) -> None:
    for judge in gating:
        require_columns(judge, seen_in_anchors(judge, anchors), outputs, run.title)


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
    marked = (policy.is_high_risk(output.sliced(policy.high_risk)) for output in outputs)
    return bool(policy.high_risk) and not any(marked)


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


def _labelled_runs(workspace: Workspace, named: Collection[str], in_force: Anchors) -> list[Run]:
    """The runs whose labels test the judges. Beside any `named`, the anchors' own runs count."""
    anchored = {anchor.run for anchor in in_force.values() if named}
    names = {*named, *filter(workspace.store.runs.find, anchored)}
    return workspace.rated_runs("person", sorted(names))


def _labels_left_out(
    workspace: Workspace, before: Lock | None, judges: Iterable[Judge], tested: Iterable[Run]
) -> list[str]:
    """Names the runs that were labelled since the last lock, and would test no judge."""
    locked = before.judges.values() if before and not before.provisional else ()
    criteria, store = {judge.criterion_name for judge in judges}, workspace.store
    since = {judge.criterion: judge.accepted for judge in locked if judge.criterion in criteria}
    keys = store.ratings.runs_rated_by("person", since) - {run.key for run in tested}
    if names := [run.name for run in store.runs.all() if run.key in keys]:
        return [tr("--run leaves out labels added since the last lock: {runs}", runs=listed(names))]
    return []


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


def _changed_on_anchors_alone(tests: Iterable[AcceptanceTest]) -> list[str]:
    """The changed judges that only anchors test, which lack any label added since the lock."""
    return [
        tr("The judge {judge} has changed, and was tested on the anchors alone.", judge=judge.name)
        for judge in (
            test.labelled.judge for test in tests if test.labelled.changed_on_anchors_alone
        )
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
