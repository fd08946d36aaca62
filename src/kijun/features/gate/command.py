"""`gate`: decide on a release, from a checkout, the candidate's outputs and a key."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import orjson

from kijun.core.judges.columns import require_columns, seen_in_anchors
from kijun.core.lock_changes import loosened_checks, policy_changes, require_lock, unrecorded_edits
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import AnchorSet
from kijun.features.gate.analysis.branch import Branch, without
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Evidence
from kijun.features.gate.best_baseline import BestRounds
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.release import decide_and_save, initial_evidence
from kijun.features.gate.rounds import JudgeRounds, run_rounds
from kijun.files.destinations import require_bundle_path
from kijun.files.lock import (
    BASELINE,
    LOCK,
    REVIEWS,
    LockedFiles,
    Read,
    fork_point,
    from_disk,
    from_git,
    parse_reviews,
    read_locked,
    read_reviews,
)
from kijun.files.options import ReadOptions, Source
from kijun.files.project import CONFIG, parse_config
from kijun.i18n import in_language, tr
from kijun.records.base import digest
from kijun.records.lock import Lock, Review
from kijun.records.outputs import Run

_OTHER_BASELINE = tr("this branch changes the baseline to something other than its own candidate")


def gate(
    workspace: Workspace,
    candidate: Source,
    *,
    bundle: str | Path | None = None,
    base: str | None = None,
    options: ReadOptions | None = None,
) -> Decision:
    """Decide on a release: pass, block, investigate_judge or human_review.

    `bundle` saves the evidence for review. `base` is a git ref that supplies the lock, the anchors,
    the baseline and the policy, so that a branch cannot loosen its own gate.
    """
    require_bundle_path(bundle)
    if base == "":  # as an unset variable gives in CI
        raise KijunError(
            tr("--base is empty, so this branch would be gated by its own lock."),
            tr("Give a git ref, such as origin/main, or leave --base out."),
        )
    approved = _approved_at(workspace, base) if base else require_lock(workspace)
    if base:
        workspace = _under_base(workspace, approved, base)
    lock, reviews = approved.lock, read_reviews(workspace.root)
    workspace = _with_slices(workspace, lock.slices)
    old, new = _baseline(workspace, approved), workspace.run(candidate, options)
    unapproved = [
        *policy_changes(workspace, lock),
        *loosened_checks(workspace, lock),
        *unrecorded_edits(workspace, approved),
    ]
    evidence = initial_evidence(
        workspace,
        "gate",
        old,
        new,
        _baseline_name(lock),
        base=base,
        unapproved=unapproved,
        amendments=lock.amendments,
        terms=lock.terms,
    )
    if base:
        evidence = _with_branch(evidence, workspace.root, base, reviews)
    pairings, broken = ({}, {}) if evidence.checks.blocked else _pair_runs(workspace, old, new)
    if pairings:
        _require_anchors_columns(workspace, approved, new)
    rounds = _plan_rounds(workspace, approved, pairings, evidence.in_force(reviews), new)
    with Runner(workspace) as runner:
        if workspace.dry_run:
            runner.expect(*(judge.at_most() for judge in rounds))
        evidence = _with_judges(runner, rounds, evidence, broken)
    if not runner.cut_short:
        workspace.store.occasions.finish(*(judge.occasion for judge in rounds))
    return decide_and_save(runner, evidence, pairings, reviews, new, bundle)


def _with_branch(evidence: Evidence, root: Path, ref: str, reviews: list[Review]) -> Evidence:
    """The evidence, with what the checkout at `root` changed.

    A file that is as it was when the branch left `ref` is no change, even if `ref` has moved on.
    A branch may promote its own candidate, which must then pass, and nothing else.
    """
    own, base, fork = from_disk(root), from_git(root, ref), from_git(root, fork_point(root, ref))
    at_base, at_fork = (parse_reviews(r(REVIEWS) or "", f"{ref}:{REVIEWS}") for r in (base, fork))
    lock, *known_locks = ((read(LOCK) or "").split() for read in (own, base, fork))
    branch = Branch(
        base_reviews=at_base,
        removed=without(without(at_base, reviews), without(at_base, at_fork)),
        changes_lock=lock not in known_locks,
    )
    allowed = _branch_baseline(own) in (
        evidence.candidate.digest,
        _branch_baseline(base),
        _branch_baseline(fork),
    )
    unapproved = evidence.unapproved if allowed else [*evidence.unapproved, _OTHER_BASELINE]
    return evidence.model_copy(update={"branch": branch, "unapproved": unapproved})


def _branch_baseline(read: Read) -> str | None:
    """The digest that the baseline's file would have as a candidate."""
    if (text := read(BASELINE)) is None:
        return None
    try:
        rows = [orjson.loads(line) for line in text.split("\n") if line.strip()]
    except orjson.JSONDecodeError:
        return digest(text)
    return digest(sorted(map(digest, rows)))


def _approved_at(workspace: Workspace, ref: str) -> LockedFiles:
    if approved := read_locked(from_git(workspace.root, ref)):
        return approved
    raise KijunError(
        tr("--base {ref} holds no {lock} for this project.", ref=ref, lock=LOCK),
        tr("Merge the first lock into {ref}. Until then, gate without --base.", ref=ref),
    )


def _under_base(workspace: Workspace, approved: LockedFiles, ref: str) -> Workspace:
    """The branch's judges and added checks, under the ref's policy, checks and slices."""
    ours, theirs = workspace.config, parse_config(approved.read(CONFIG) or "", f"{ref}:{CONFIG}")
    policies = {
        n: judge.policy for n, judge in approved.lock.judges.items() if n in workspace.judges
    }
    taken = {"gate": policies, "checks": ours.checks | theirs.checks}
    return _with_slices(replace(workspace, config=ours.model_copy(update=taken)), theirs.slices)


def _with_slices(workspace: Workspace, slices: Sequence[str]) -> Workspace:
    """A slice that was approved is tested, whether or not the config still declares it."""
    declared = workspace.config.slices
    if set(slices) <= set(declared):
        return workspace
    both = {"slices": tuple(sorted({*declared, *slices}))}
    return replace(workspace, config=workspace.config.model_copy(update=both))


def _baseline_name(lock: Lock) -> str:
    run = lock.baseline.run
    return run if "baseline" in run else tr("the baseline {run}", run=run)


def _baseline(workspace: Workspace, approved: LockedFiles) -> Run:
    locked = approved.lock.baseline
    with in_language("en"):  # the store finds a run by its name, whoever asks
        name = str(_baseline_name(approved.lock))
    run = Run(
        name,
        role="baseline",
        product_version=locked.product_version,
        dataset_version=locked.dataset_version,
        settings=locked.settings,
    )
    return workspace.store.runs.add(run, approved.baseline())[0]


def _require_anchors_columns(workspace: Workspace, approved: LockedFiles, run: Run) -> None:
    anchors = approved.anchors()
    for name, judge in workspace.judges.items():
        if name in workspace.config.gate:
            outputs = workspace.store.runs.outputs(run)
            require_columns(judge, seen_in_anchors(judge, anchors), outputs, run.title)


def _pair_runs(
    workspace: Workspace, old: Run, new: Run
) -> tuple[dict[str, PairedRuns], dict[str, str]]:
    """The runs as each judge sees them, and the errors of observed judges, which stop nothing."""
    pairings, broken = {}, {}
    for name, judge in workspace.judges.items():
        policy = workspace.config.policy_of(name)
        try:
            pairings[name] = PairedRuns.of(workspace, old, new, judge.criterion_name, judge, policy)
        except KijunError as error:
            if name in workspace.config.gate:
                raise
            broken[name] = error.problem
    return pairings, broken


def _plan_rounds(
    workspace: Workspace,
    approved: LockedFiles,
    pairings: Mapping[str, PairedRuns],
    reviews: Sequence[Review],
    new: Run,
) -> list[JudgeRounds]:
    gating, anchors = workspace.config.gate.keys() & pairings.keys(), approved.anchors()
    tests = sum(pairings[name].tests for name in gating) + workspace.config.rate_tests
    rounds = []
    for name, paired in pairings.items():
        locked = approved.lock.judges.get(name) if name in gating else None
        own = AnchorSet.stored(workspace, anchors if locked else (), paired.criterion_name)
        best = BestRounds.of(approved, name, paired, new) if locked else None
        rounds.append(
            JudgeRounds(workspace.judges[name], paired, locked, own, tests, reviews, best)
        )
    return rounds


def _with_judges(
    runner: Runner, rounds: Sequence[JudgeRounds], evidence: Evidence, broken: dict[str, str]
) -> Evidence:
    """Run the judges that gate, then each observed one, and add what they found."""
    judges = run_rounds(runner, [judge for judge in rounds if judge.gates])
    for observed in (judge for judge in rounds if not judge.gates):
        try:
            judges |= run_rounds(runner, [observed])
        except KijunError as error:
            broken[observed.judge.name] = error.problem
    return evidence.model_copy(update={"judges": judges, "broken": broken})
