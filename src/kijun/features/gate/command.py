"""`gate`: decide on a release, from a checkout, the candidate's outputs and a key."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from kijun.core.judges.columns import require_columns, seen_in_anchors
from kijun.core.lock_changes import gate_edits, require_lock, with_frozen, with_slices
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import AnchorSet
from kijun.features.gate.ahead import TrialsAhead
from kijun.features.gate.analysis.cases import Degeneracy
from kijun.features.gate.analysis.change import Look
from kijun.features.gate.analysis.decision import Decision
from kijun.features.gate.analysis.evidence import Comparison, Evidence
from kijun.features.gate.analysis.trials import MAX_TRIALS
from kijun.features.gate.base import Checkout
from kijun.features.gate.best_baseline import BestRounds
from kijun.features.gate.paired_runs import PairedRuns
from kijun.features.gate.release import decide_and_save, initial_evidence, without_candidate
from kijun.features.gate.rounds import JudgeRounds, run_rounds
from kijun.features.gate.trials import TrialRounds
from kijun.features.generate import GivenSystem, TrialMaker
from kijun.files.destinations import require_bundle_path
from kijun.files.lock import LockedFiles, read_reviews
from kijun.files.options import ReadOptions, Source
from kijun.i18n import in_language, tr
from kijun.records.lock import Lock, Review
from kijun.records.outputs import Output, Run


def gate(
    workspace: Workspace,
    candidate: Source | None = None,
    *,
    system: GivenSystem | None = None,
    cases: Source | None = None,
    max_trials: int | None = None,
    bundle: str | Path | None = None,
    base: str | None = None,
    options: ReadOptions | None = None,
) -> Decision:
    """Decide on a release: pass, block, investigate_judge or human_review.

    In place of a `candidate`, give a `system`: the name of a `[systems.NAME]` entry, or a function.
    It is given the `cases`, by default the baseline's, up to `max_trials` times (8), until the
    release is decided. A rerun adds to the trials that the store or the `bundle` holds.

    `bundle` saves the evidence for review. `base` is a git ref that supplies the lock, the anchors,
    the baseline and the policy, so that a branch cannot loosen its own gate. What the branch
    locked beyond that is held for an approval.
    """
    require_bundle_path(bundle)
    _require_one_candidate(candidate, system, cases, max_trials)
    checkout = None if base is None else Checkout.against(workspace, base)
    approved = checkout.approved if checkout else require_lock(workspace)
    workspace = checkout.workspace if checkout else workspace
    lock, reviews = approved.lock, read_reviews(workspace.root)
    workspace = with_frozen(with_slices(workspace, lock.slices), lock)
    # A system is given the baseline's cases. Otherwise its texts need not stay in memory.
    old = _baseline(workspace, lock, approved.baseline() if system else approved.read_baseline())

    def prepare(new: Run, look: Look, earlier: _Candidate | None = None) -> _Candidate:
        if checkout:
            known = checkout.evidence(new)
        else:
            known = {"unapproved": gate_edits(workspace, approved), "terms": lock.terms}
        evidence, degenerate = initial_evidence(
            workspace,
            "gate",
            old,
            new,
            _baseline_name(lock),
            look,
            amendments=lock.amendments,
            provisional=lock.provisional,
            **known,
        )
        blocked = evidence.checks.blocked
        pairings, broken = ({}, {}) if blocked else _pair_runs(workspace, old, new, degenerate)
        if pairings:
            _require_anchors_columns(workspace, approved, new)
        before = {judge.judge.name: judge for judge in (earlier.rounds if earlier else ())}
        in_force = evidence.in_force(reviews)
        rounds = _plan_rounds(workspace, approved, pairings, in_force, new, look, before)
        return _Candidate(new, evidence, rounds, broken)

    with Runner(workspace) as runner:
        if system is None:
            assert candidate is not None
            last = prepare(workspace.run(candidate, options), "in_rounds")
            if runner.needs_plan:
                runner.plan(*(judge.at_most() for judge in last.rounds))
            last.compare(runner, observed_too=runner.pools.has_spare_calls)
            evidence = last.finish(runner)
        else:
            rows = approved.baseline() if cases is None else workspace.outputs(cases, options)
            maker = TrialMaker.of(workspace, system, rows, "gate")
            trials = TrialRounds(maker, max_trials or MAX_TRIALS, bundle)
            trials.plan(runner, approved)
            ahead = TrialsAhead(runner, maker, approved, old)
            last = _until_decided(runner, trials, ahead, prepare) or _Candidate(
                Run(maker.system.name),
                without_candidate(workspace, old, _baseline_name(lock), maker.system.name),
            )
            evidence = last.finish(runner)
            maker.settle(runner)  # while the drafts remain, so that Ctrl-C here loses no trial
            evidence = trials.finish(evidence, runner.cut_short)
    pairings = {judge.judge.name: judge.paired for judge in last.rounds}
    return decide_and_save(runner, evidence, pairings, reviews, last.run, bundle)


def _require_one_candidate(
    candidate: Source | None, system: GivenSystem | None, cases: Source | None, most: int | None
) -> None:
    if (candidate is None) == (system is None):
        raise KijunError(
            tr("The gate needs one candidate."),
            tr("Name its run or file, or else give --system NAME."),
        )
    if system is None and (cases is not None or most is not None):
        raise KijunError(
            tr("--cases and --max-trials are for a candidate that the gate generates."),
            tr("Give --system NAME, or leave them out."),
        )
    if most is not None and most < 1:
        raise KijunError(tr("--max-trials must be 1 or more."), tr("Correct it."))


@dataclass(frozen=True)
class _Candidate:
    """A run to decide on, with the evidence that costs no call, and each judge's rounds."""

    run: Run
    evidence: Evidence
    rounds: Sequence[JudgeRounds] = ()
    broken: dict[str, str] = field(default_factory=dict)

    @property
    def _gating(self) -> list[JudgeRounds]:
        return [judge for judge in self.rounds if judge.gates]

    @cached_property
    def _observing(self) -> list[Iterator[TaskGroup]]:
        """The observed judges' rounds, which run once, in `compare` or else in `finish`."""
        return [self._until_broken(judge) for judge in self.rounds if not judge.gates]

    def _until_broken(self, observed: JudgeRounds) -> Iterator[TaskGroup]:
        def note(error: KijunError) -> None:
            self.broken[observed.judge.name] = error.problem

        try:
            for group in observed.rounds():
                yield replace(group, on_error=note)
                if observed.judge.name in self.broken:
                    return
        except KijunError as error:
            note(error)

    def compare(self, runner: Runner, observed_too: bool = False) -> None:
        """Have the judges that gate compare it with the baseline."""
        gating = [judge.rounds() for judge in self._gating]
        run_rounds(runner, [*gating, *self._observing] if observed_too else gating)

    def so_far(self) -> Evidence:
        judges = {judge.judge.name: judge.evidence() for judge in self._gating}
        return self.evidence.model_copy(update={"judges": judges})

    def finish(self, runner: Runner) -> Evidence:
        """Finish the judges that gate, then the observed ones, and add what they found."""
        judges = _finished(runner, self._gating)
        run_rounds(runner, self._observing)
        observed = [j for j in self.rounds if not j.gates and j.judge.name not in self.broken]
        judges |= _finished(runner, observed)
        if not runner.cut_short:
            runner.workspace.store.occasions.finish(*(judge.occasion for judge in self.rounds))
        broken = dict(sorted(self.broken.items()))
        return self.evidence.model_copy(update={"judges": judges, "broken": broken})


def _until_decided(
    runner: Runner,
    trials: TrialRounds,
    ahead: TrialsAhead,
    prepare: Callable[[Run, Look, _Candidate | None], _Candidate],
) -> _Candidate | None:
    """Generate and judge in turn. None if calls ran out before the first trial was complete."""
    last, new = None, trials.add(runner, ahead)
    while new:
        last = prepare(new, trials.look, last)
        last.compare(runner)
        new = None if runner.cut_short else trials.after(runner, last.so_far(), ahead)
    ahead.end()
    return last


def _finished(runner: Runner, judges: Sequence[JudgeRounds]) -> dict[str, Comparison]:
    """What the judges found after their last rounds. Nothing, if `--max-calls` ended them early."""
    if not runner.cut_short:
        run_rounds(runner, (judge.last_rounds() for judge in judges))
    if runner.cut_short:
        return {}
    return {j.judge.name: j.paired.with_surface(j.judge.name, j.evidence(), runner) for j in judges}


def _baseline_name(lock: Lock) -> str:
    run = lock.baseline.run
    return run if "baseline" in run else tr("the baseline {run}", run=run)


def _baseline(workspace: Workspace, lock: Lock, outputs: Sequence[Output]) -> Run:
    locked = lock.baseline
    with in_language("en"):  # the store finds a run by its name, whoever asks
        name = str(_baseline_name(lock))
    run = Run(
        name,
        role="baseline",
        product_version=locked.product_version,
        dataset_version=locked.dataset_version,
        settings=locked.settings,
    )
    return workspace.store.runs.add(run, outputs)[0]


def _require_anchors_columns(workspace: Workspace, approved: LockedFiles, run: Run) -> None:
    anchors = approved.scored_anchors()
    for name, judge in workspace.judges.items():
        if name in workspace.config.gate:
            outputs = workspace.store.runs.outputs(run)
            require_columns(judge, seen_in_anchors(judge, anchors), outputs, run.title)


def _pair_runs(
    workspace: Workspace, old: Run, new: Run, degenerate: Mapping[str, Degeneracy]
) -> tuple[dict[str, PairedRuns], dict[str, str]]:
    """The runs as each judge sees them, and the errors of observed judges, which stop nothing."""
    pairings, broken = {}, {}
    for name, judge in workspace.judges.items():
        policy = workspace.config.policy_of(name)
        try:
            pairings[name] = PairedRuns.of(
                workspace, old, new, judge.criterion_name, judge, policy, degenerate
            )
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
    look: Look,
    earlier: Mapping[str, JudgeRounds],
) -> list[JudgeRounds]:
    """Each judge's rounds. They go on from the `earlier` ones, on fewer trials."""
    gating, anchors = workspace.config.gate.keys() & pairings.keys(), approved.scored_anchors()
    tests = sum(pairings[name].tests for name in gating) + workspace.config.rate_tests
    rounds = []
    for name, alone in pairings.items():
        paired = alone.sharing(earlier[name].paired) if name in earlier else alone
        locked = approved.lock.judges.get(name) if name in gating else None
        own = AnchorSet.stored(workspace, anchors if locked else (), paired.criterion_name)
        best = BestRounds.of(approved, name, paired, new) if locked else None
        judge = JudgeRounds(workspace.judges[name], paired, locked, own, tests, reviews, best, look)
        if name in earlier:
            judge.follow(earlier[name])
        rounds.append(judge)
    return rounds
