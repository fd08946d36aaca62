"""`lock`: accept each gating judge, then write anchors, baseline and `kijun.lock` for git."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from kijun.core.checks.run import run_checks
from kijun.core.git_guard import guard_lock
from kijun.core.judges.columns import require_columns, seen_in_anchors
from kijun.core.judges.judge import Judge
from kijun.core.lock_changes import blocking_checks, contract_changes, find_lock, loosened_checks
from kijun.core.ratings.scoring import finish
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import labelled_with_anchors
from kijun.features.gate import BestToLock, Sensitivity, best_after, columns_shown
from kijun.features.lock.acceptance import AcceptanceTest
from kijun.features.lock.choose_anchors import choose_anchors, declined_anchors
from kijun.features.lock.promotion import lost_slices, promotion
from kijun.features.lock.report import LockReport, SuitePower
from kijun.files.destinations import require_writable
from kijun.files.lock import BASELINE, BEST, LOCK, anchors_path, write_locked
from kijun.files.options import ReadOptions, Source
from kijun.records.base import digest
from kijun.records.lock import Amendment, Anchor, AnchorFile, Baseline, Lock, LockedJudge
from kijun.records.outputs import Output, Run
from kijun.records.policy import Policy
from kijun.render.figures import count, listed
from kijun.store.documents import DocumentKind

Anchors = dict[tuple[str, str], Anchor]  # by criterion and id

LOCK_REPORT = DocumentKind("lock", LockReport)


def lock(
    workspace: Workspace,
    baseline: Source,
    *,
    reason: str | None = None,
    runs: Collection[str] = (),
    judges: Collection[str] = (),
    keep_judges: bool = False,
    bundle: str | Path | None = None,
    drop_anchors: Collection[str] = (),
    allow_production: str | None = None,
    options: ReadOptions | None = None,
) -> LockReport:
    """Accept each gating judge, then write the anchors, the baseline and `kijun.lock`.

    `keep_judges` only moves the baseline, with no call. Nothing is written unless every judge is
    accepted. Loosening the gate, or changing an anchor, needs a `reason`. So does a new baseline
    that has not passed the gate, as the store or the gate's `bundle` shows. Production text
    is refused and shown, with the code to give as `allow_production` once a person has read it.
    Any `reason` also resets the best level, which later candidates are held to.
    """
    approved = find_lock(workspace)
    before = approved.lock if approved else None
    in_force = {(a.criterion, a.id): a for a in (approved.anchors() if approved else ())}
    run = workspace.run(baseline, options)
    outputs = list(workspace.store.runs.outputs(run))
    gating = _gating(workspace, run, outputs)
    examined = [] if keep_judges else [j for j in workspace.pick_judges(judges) if j in gating]
    kept = {j.name: _as_locked(workspace, j, before) for j in gating if j not in examined}
    exams = _examinations(workspace, examined, runs, in_force, _dropped(before, drop_anchors))
    declined = _declined(workspace, exams, in_force, drop_anchors)
    anchors = _anchors_after(in_force, exams, drop_anchors)
    _require_anchors(kept, anchors)
    for judge in gating:
        require_columns(judge, seen_in_anchors(judge, [*anchors.values()]), outputs, run.title)
    added = [anchor for key, anchor in anchors.items() if _differs(anchor, in_force.get(key))]
    loosened = [*_loosened(workspace, before), *_altered(in_force, anchors)]
    loosened += lost_slices(workspace, approved, outputs) if approved else []
    promoted = promotion(workspace, approved, run, bundle)
    untested = _changed_on_anchors_alone(exams, before)
    changes = [*loosened, *filter(None, [promoted.unearned]), *untested]
    resets = bool(before and (before.best or promoted.passed or promoted.unearned))
    best = BestToLock()
    if reason and reason.strip():
        changes += [f"the best level was reset to that of {run.title}"] if resets else []
    elif changes:
        raise _reason_wanted(loosened, promoted.unearned, untested, resets)
    elif approved:
        best = best_after(workspace, approved, outputs, promoted.passed)
    guard_lock(workspace, approved, outputs, added, allow_production)
    checked = run_checks(workspace, run)

    sittings = [sitting for exam in exams for sitting in exam.sittings]
    require_writable(*(workspace.root / path for path in (LOCK, BASELINE, anchors_path(1))))
    with Runner(workspace) as runner:
        runner.expect(*sittings)
        found = {exam.labelled.judge.name: exam.run(runner) for exam in exams}
    finish(runner, sittings)
    cases = len({output.case_id for output in outputs})
    report = runner.with_usage(
        LockReport(judges=found, kept=list(kept), baseline=run.title, cases=cases)
    )
    if report.verdict != "accepted":
        return report

    now = datetime.now(UTC).replace(microsecond=0)
    rows = [output.row for output in outputs]
    files, versions = {BASELINE: rows}, list(before.anchors if before else ())
    if best.record or (before and before.best):
        files[BEST] = best.rows
    dropped = sorted({*in_force, *declined} - anchors.keys())
    if added or dropped:
        new = [anchor.model_dump(mode="json") for anchor in added]
        versions.append(AnchorFile(digest=digest(new), dropped=dropped))
        files[anchors_path(len(versions))] = new
    amended = [Amendment(time=now, changes=changes, reason=reason)] if changes else []
    accepted = {
        name: exam.locked(found[name], now) for name, exam in zip(found, exams, strict=True)
    }
    new_lock = Lock(
        created=now,
        amendments=[*(before.amendments if before else ()), *amended],
        baseline=_baseline(run, digest(rows), before),
        best=best.record,
        anchors=versions,
        checks=blocking_checks(workspace),
        slices=tuple(sorted(workspace.config.slices)),
        judges=dict(sorted((kept | accepted).items())),
    )
    policies = workspace.config.gate
    done = {
        "files": write_locked(workspace.root, new_lock, files),
        "power": {
            name: _power(workspace.judges[name], j, cases) for name, j in new_lock.judges.items()
        },
        "failing_checks": checked.blocking,
        "no_high_risk": [name for name, p in policies.items() if _marks_nothing(p, outputs)],
        "amendments": changes,
        "best_forgotten": _best_forgotten(gating, before),
    }
    report = report.model_copy(update=done)
    saved = report.model_copy(update={"judges": {n: a.unquoted() for n, a in found.items()}})
    workspace.store.documents.save(LOCK_REPORT, run.name, saved)
    return report


def _gating(workspace: Workspace, run: Run, outputs: Sequence[Output]) -> list[Judge]:
    """The judges that gate, each of which must be able to work on this baseline."""
    policies = workspace.config.gate
    if not policies and not blocking_checks(workspace):
        raise KijunError(
            "No judge gates and no check blocks, so a gate would pass anything.",
            "Add a [gate.NAME] entry for a judge to kijun.toml; it may be empty.",
        )
    if not outputs or len(outputs) < run.size:
        raise KijunError(f"{run.title} is empty, or partly purged.", "Choose another baseline.")
    for name, policy in policies.items():
        judge = workspace.judges[name]
        judge.require(columns_shown(judge, run), run.title)
        for column in policy.high_risk.keys() - set(run.columns):
            raise KijunError(
                f"gate.{name}.high_risk names the slice {column!r}, and {run.title} has none.",
                "Add that column to the outputs, or correct the name.",
            )
    return [workspace.judges[name] for name in policies]


def _best_forgotten(gating: Iterable[Judge], before: Lock | None) -> dict[str, str]:
    """Any edit makes a new judge, even one to a comment, and people may not expect the cost."""
    if not (before and before.best):
        return {}
    changed = {j.name for j in gating if contract_changes(j, before.judges.get(j.name))}
    return {name: run for name, run in before.best.runs.items() if name in changed}


def _power(judge: Judge, locked: LockedJudge, cases: int) -> SuitePower:
    return SuitePower.of(
        cases, locked.policy.max_drop, Sensitivity.of(locked.evidence, judge.criterion)
    )


def _marks_nothing(policy: Policy, outputs: Iterable[Output]) -> bool:
    marked = (policy.is_high_risk(output.sliced(policy.high_risk)) for output in outputs)
    return bool(policy.high_risk) and not any(marked)


def _as_locked(workspace: Workspace, judge: Judge, before: Lock | None) -> LockedJudge:
    locked = before.judges.get(judge.name) if before else None
    changes = contract_changes(judge, locked)
    if locked and locked.policy != workspace.config.gate[judge.name]:
        changes.append("its policy changed")
    if changes or locked is None:
        raise KijunError(
            f"The judge {judge.name} must be accepted anew: {listed(changes)}.",
            "Lock without --keep-judges, and with no --judge that leaves it out.",
        )
    return locked


def _dropped(before: Lock | None, named: Collection[str]) -> set[str]:
    """An anchor that was dropped is never drawn again."""
    return {*named, *(id for file in (before.anchors if before else ()) for _, id in file.dropped)}


def _declined(
    workspace: Workspace, exams: Iterable[AcceptanceTest], in_force: Anchors, named: Collection[str]
) -> set[tuple[str, str]]:
    """The labelled outputs that are dropped before they ever become anchors."""
    new = set(named) - {id for _, id in in_force}
    declined = {key for exam in exams for key in declined_anchors(workspace, exam.labelled, new)}
    if unknown := new - {id for _, id in declined}:
        raise KijunError(
            f"No anchor has the id {min(unknown)!r}.", "The ids are in evals/anchors/."
        )
    return declined


def _examinations(
    workspace: Workspace,
    judges: Iterable[Judge],
    runs: Collection[str],
    in_force: Anchors,
    dropped: Collection[str],
) -> list[AcceptanceTest]:
    """`runs` narrows only what is new: the runs that the anchors were drawn from always count."""
    anchored = {anchor.run for anchor in in_force.values() if runs}
    names = {*runs, *filter(workspace.store.runs.find, anchored)}
    labelled_runs, exams = workspace.rated_runs("person", sorted(names)), []
    for judge in judges:
        labelled = labelled_with_anchors(workspace, judge, labelled_runs, dropped)
        labelled.require_visible(labelled_runs)
        anchors = choose_anchors(workspace, labelled, [*in_force.values()], dropped)
        exams.append(AcceptanceTest(workspace, labelled, anchors))
    return exams


def _anchors_after(
    in_force: Anchors, exams: Sequence[AcceptanceTest], dropped: Collection[str]
) -> Anchors:
    chosen_anew = {exam.labelled.judge.criterion_name for exam in exams}
    rest = (a for a in in_force.values() if a.criterion not in chosen_anew and a.id not in dropped)
    chosen = (anchor for exam in exams for anchor, _ in exam.anchors.pairs)
    return {(anchor.criterion, anchor.id): anchor for anchor in (*rest, *chosen)}


def _require_anchors(kept: Mapping[str, LockedJudge], anchors: Anchors) -> None:
    for name, judge in kept.items():
        if not any(criterion == judge.criterion for criterion, _ in anchors):
            raise KijunError(
                f"That would leave the judge {name} with no anchor to show that it has not moved.",
                "Label other outputs, and lock without --keep-judges.",
            )


def _differs(anchor: Anchor, was: Anchor | None) -> bool:
    return was is None or was.labels != anchor.labels


def _loosened(workspace: Workspace, before: Lock | None) -> list[str]:
    changes = loosened_checks(workspace, before) if before else []
    for name, locked in before.judges.items() if before else ():
        if policy := workspace.config.gate.get(name):
            changes += [f"gate.{name}: {change}" for change in policy.looser_than(locked.policy)]
            criterion, was = workspace.judges[name].criterion, locked.reading["pass_from"]
            if was in criterion.passing[1:]:
                changes.append(f"{name}: pass_from went from {was} to {criterion.pass_from}")
        else:
            changes.append(f"the judge {name} no longer gates")
    return changes


def _altered(in_force: Anchors, anchors: Anchors) -> list[str]:
    ids = {
        "dropped": [id for _, id in sorted(in_force.keys() - anchors)],
        "relabelled": [a.id for key, a in in_force.items() if _differs(a, anchors.get(key, a))],
    }
    return [f"{count(len(i), 'anchor')} {how}: {listed(i)}" for how, i in ids.items() if i]


def _changed_on_anchors_alone(exams: Iterable[AcceptanceTest], before: Lock | None) -> list[str]:
    """A store with no labels cannot know of those that were added since the last lock."""
    return [
        f"The judge {judge.name} has changed, and was tested on the anchors alone."
        for judge in (exam.labelled.judge for exam in exams if exam.labelled.anchors_alone)
        if before and contract_changes(judge, before.judges.get(judge.name))
    ]


def _reason_wanted(
    loosened: Sequence[str], unearned: str | None, untested: Sequence[str], resets: bool
) -> KijunError:
    """One reason excuses everything, so the refusal names all that it would do."""
    problems, fixes = [], []
    if loosened:
        problems.append(
            "\n  ".join(["This lock loosens the gate or alters its anchors:", *loosened])
        )
    if unearned:
        problems.append(f"A baseline must first pass the gate:\n  {unearned}")
        fixes.append(
            f"Gate it under the {LOCK} that git holds, or give the --bundle of the gate that "
            "passed it."
        )
    if untested:
        problems.append(
            "A judge has changed, and this store holds no labels to test it on. The anchors lack "
            "any that were added since the last lock."
        )
        fixes.append("Lock where the labels are kept, or set KIJUN_STORE to that store.")
    fixes.append(f'To lock anyway, say why with --reason "...". It is kept in {LOCK}.')
    if resets:
        fixes.append(
            "Any reason also resets the best level, so later candidates are no longer compared "
            "with an earlier, better baseline."
        )
    return KijunError("\n".join(problems), " ".join(fixes))


def _baseline(run: Run, content: str, before: Lock | None) -> Baseline:
    """Given `evals/baseline.jsonl` again, it keeps the name and versions that the file lacks."""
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
