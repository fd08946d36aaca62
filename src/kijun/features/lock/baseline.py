"""The baseline that `lock` writes: where it comes from, its further trials, and its verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

from kijun.core.judges.judge import Judge
from kijun.core.ratings.verdicts import interpret, label_score
from kijun.core.runner.runner import NO_OCCASION, Rounds, Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.gate import Releases, Sensitivity, read_bundle, seen_digest, view_of
from kijun.features.generate import GivenSystem, TrialMaker
from kijun.features.lock.report import MOST_TRIALS, SuitePower
from kijun.files.lock import LockedFiles
from kijun.files.options import ReadOptions, Source
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.lock import LockedJudge
from kijun.records.outputs import Output, Run, outputs_digest
from kijun.stats.paired import Differences
from kijun.stats.trials_needed import trial_noise

_HOW_TO_GIVE = tr(
    "Give --baseline RUN_OR_FILE, or have one generated with --system NAME --cases FILE."
)
_LIKELY = 1000  # outputs that are offered to be scored ahead
_NOT_BY_CHANCE = 0.001  # the level at which fresh trials are shown to come from a worse system


def starting_baseline(
    runner: Runner,
    approved: LockedFiles | None,
    *,
    baseline: Source | None,
    system: GivenSystem | None,
    cases: Source | None,
    trials: int | None,
    bundle: str | Path | None,
    keep_judges: bool,
    options: ReadOptions | None,
) -> "BaselineTrials | None":
    """The baseline as given, or today's, or the first trial of `cases`. None if calls ran out."""
    workspace = runner.workspace
    if (system is None and (cases is not None or trials is not None)) or (
        cases is not None and baseline is not None
    ):
        raise KijunError(
            tr("--cases and --trials need --system, and --cases takes the place of --baseline."),
            _HOW_TO_GIVE,
        )
    if system is not None and cases is not None:
        maker = TrialMaker.of(workspace, system, workspace.outputs(cases, options), "lock")
        if workspace.dry_run:
            first = [replace(case, fields=case.fields | {"output": ""}) for case in maker.cases]
            return BaselineTrials(workspace, maker.store(first), maker, trials, unmade=len(first))
        first = maker.make(runner, [0])
        return BaselineTrials(workspace, maker.store(first), maker, trials) if first else None
    if baseline is not None:
        run = workspace.run(baseline, options)
    elif approved and system is None and not (bundle or keep_judges):  # a promotion names its own
        run = _todays(workspace, approved)
    else:
        run = _last_generated(workspace, approved if system is not None else None, bundle)
    if system is None:
        return BaselineTrials(workspace, run, None, None)
    maker = TrialMaker.of(workspace, system, workspace.store.runs.outputs(run), "lock")
    return BaselineTrials(workspace, run, maker, trials)


def _last_generated(
    workspace: Workspace, approved: LockedFiles | None, bundle: str | Path | None
) -> Run:
    """The baseline where none is named: what `gate --system` last made, or else today's."""
    runs = workspace.store.runs
    if bundle:
        evidence = read_bundle(bundle)
        if evidence.trials and evidence.generated:
            run = Run(evidence.trials.system, "file", evidence.candidate.product_version)
            return runs.add(run, map(Output.from_row, evidence.generated))[0]
    elif approved:
        today = outputs_digest(approved.baseline())
        for release in Releases(workspace.root, workspace.store.documents, None).every():
            trials = release.decision.trials
            if trials and trials.run and release.decision.baseline.digest == today:
                return runs.get(trials.run)
        return _todays(workspace, approved)
    raise KijunError(tr("There is no baseline to lock."), _HOW_TO_GIVE)


def _todays(workspace: Workspace, approved: LockedFiles) -> Run:
    run = Run(approved.lock.baseline.run, "file")
    return workspace.store.runs.add(run, approved.baseline())[0]


@dataclass(frozen=True, slots=True)
class SeenOutput:
    """An output of the baseline, and a digest of what one judge sees of it."""

    key: int
    case: str
    trial: int | None
    seen: str


@dataclass
class BaselineTrials:
    """Scores the baseline under each judge, and has `maker` add trials until there are enough.

    Only verdicts on whole outputs are kept. A gate scores steps and pairs anew.
    """

    workspace: Workspace
    run: Run
    maker: TrialMaker | None
    trials: int | None  # how many to have; by default, as many as the suite needs
    unmade: int = 0  # the outputs of `run` that only stand in, for a dry run
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # by judge and `seen`
    groups: list[TaskGroup] = field(default_factory=list)  # all that the judges were asked

    def __post_init__(self) -> None:
        self.outputs = list(self.workspace.store.runs.outputs(self.run))
        self._given = {output.fields.get("trial") for output in self.outputs}
        self._parts = [self.run]  # the stored runs that hold `outputs`
        self._read: dict[tuple[str, int], list[SeenOutput]] = {}  # by judge and part

    @property
    def count(self) -> int:
        """How many trials it has."""
        return len({output.fields.get("trial") for output in self.outputs})

    def plan(self, runner: Runner, judges: Sequence[Judge], *others: TaskGroup) -> None:
        """Tell the runner the most that this and the `others` might ask."""
        if not runner.needs_plan:
            return
        most = self._numbers((self.trials or MOST_TRIALS) - self.count)
        more = len(self.maker.missing(most)) if self.maker else 0
        stand_ins = list(islice(cycle(self.outputs), len(self.outputs) + more))
        runner.plan(*others, *_scoring(judges, stand_ins), system_calls=more + self.unmade)

    def likely(self, judges: Sequence[Judge]) -> list[TaskGroup]:
        """The first tasks that these judges will get once they are accepted."""
        return [replace(g, tasks=[*g.tasks]) for g in _scoring(judges, self.outputs[:_LIKELY])]

    def complete(
        self, runner: Runner, locked: Mapping[str, LockedJudge], to_score: Sequence[Judge]
    ) -> None:
        """Score what the `locked` judges' verdicts lack. Two trials show how many are needed."""
        self.labels = {name: dict(judge.baseline) for name, judge in locked.items()}
        self._start_next(runner, self.trials or 2, to_score)
        self._score(runner, to_score)
        self._add_trials(runner, self.trials or 2, to_score)
        if self.maker and not self.trials:
            needed = (power.trials_needed for power in self.powers(locked).values())
            self._add_trials(runner, max(needed, default=2), to_score)
        if self.maker and len(self._parts) > 1:
            self.run = self.maker.store(self.outputs)

    def with_verdicts(self, name: str, locked: LockedJudge) -> LockedJudge:
        """The judge's entry, with its labels on this baseline's outputs and no others."""
        labels = self.labels[name]
        kept = {seen: labels[seen] for _, _, seen in self._seen(name) if seen in labels}
        return locked.model_copy(update={"baseline": kept})

    def powers(self, locked: Mapping[str, LockedJudge]) -> dict[str, SuitePower]:
        """What this baseline can show under each judge that was accepted."""
        return {name: self._power(name, j) for name, j in locked.items() if not j.provisional}

    def _power(self, name: str, locked: LockedJudge) -> SuitePower:
        criterion = self.workspace.judges[name].criterion
        repeated = self._scores(name) if self.count > 1 else []
        return SuitePower.of(
            len({output.case_id for output in self.outputs}),
            locked.policy.max_drop,
            Sensitivity.of(locked.evidence, criterion),
            self.count,
            trial_noise([[*map(fmean, case.values())] for case in repeated]),
        )

    def finish(self, guard: Callable[[Sequence[Output]], None]) -> list[Output]:
        """All of its outputs, once those that were added are known to be fit for the lock."""
        if self.maker:
            if len(self._parts) > 1:
                guard(self.outputs)
            self.maker.finish()
            self._require_same_system()
        return self.outputs

    def _require_same_system(self) -> None:
        """Refuse fresh trials that score clearly below the given ones. No gate has passed them."""
        for name in self.labels if len(self._parts) > 1 else ():
            changes = []
            for case in self._scores(name):
                given = [fmean(scores) for trial, scores in case.items() if trial in self._given]
                fresh = [fmean(s) for trial, s in case.items() if trial not in self._given]
                if given and fresh:
                    changes.append(fmean(fresh) - fmean(given))
            if Differences.whole(changes).shown_lower(_NOT_BY_CHANCE):
                raise KijunError(
                    tr(
                        "Under `{name}`, the fresh trials score clearly below the baseline's own, "
                        "so the system is not the one that made it.",
                        name=name,
                    ),
                    tr("Gate the system as it is now, or lock without --system."),
                )

    def _add_trials(self, runner: Runner, wanted: int, judges: Sequence[Judge]) -> None:
        """One at a time, since verdicts that were asked ahead are stored only with their trial."""
        while self.maker and self.count < wanted and not runner.cut_short:
            self._start_next(runner, wanted, judges, after=1)
            if fresh := self.maker.make(runner, self._numbers(1)):
                self.outputs = [*self.outputs, *fresh]
                self._parts.append(self.maker.store(fresh))
                self._score(runner, judges)

    def _start_next(
        self, runner: Runner, wanted: int, judges: Sequence[Judge], after: int = 0
    ) -> None:
        """Have answers judged as they arrive, and begin the trial `after` so many, if `wanted`."""
        numbers = self._numbers(wanted - self.count)
        if not (numbers and self.maker and self.maker.may_overlap):
            return
        scoring = [judge for judge in judges if _keeps_verdicts(judge) and runner.open_ahead(judge)]

        def score_ahead(output: Output) -> None:
            for judge in scoring:
                runner.pools.offer(judge, judge.tasks([output]))

        self.maker.arrived = score_ahead
        if after < len(numbers):
            self.maker.start(runner, numbers[after])

    def _numbers(self, count: int) -> range:
        """The numbers of the next trials."""
        first = 1 + max((o.trial for o in self.outputs if o.trial is not None), default=0)
        return range(first, first + count)

    def _score(self, runner: Runner, judges: Sequence[Judge]) -> None:
        """Rate the newest part, where the judge has no label on it."""
        runner.side_by_side([self._round(judge) for judge in judges if _keeps_verdicts(judge)])

    def _round(self, judge: Judge) -> Rounds[None]:
        store, part = self.workspace.store, self._parts[-1]
        labels = self.labels[judge.name]
        names = {o.key: o.seen for o in self._seen_in(part, judge) if o.seen not in labels}
        topic = digest([self.workspace.rater(judge), part.key, "baseline"])
        tasks = judge.tasks(store.runs.fetch(names))
        group = TaskGroup(judge, store.occasions.fresh("lock", topic), tasks, len(names))
        yield group
        self.groups.append(group)
        ratings = store.ratings.frame(occasion=group.occasion, reasons=False)
        rated = interpret(ratings, judge.criterion, judge.config)
        for key, label in rated.select("output", "label").iter_rows():
            if key in names and label in judge.criterion.labels:
                labels[names[key]] = label

    def _seen(self, name: str) -> Iterator[tuple[str, int | None, str]]:
        """Each output's case, its trial, and what the judge sees of it."""
        judge = self.workspace.judges[name]
        for part in self._parts if self.labels[name] else ():
            yield from ((o.case, o.trial, o.seen) for o in self._seen_in(part, judge))

    def _seen_in(self, part: Run, judge: Judge) -> list[SeenOutput]:
        """A part's outputs. Reading them is slow, so it is done once for each judge."""
        if (key := (judge.name, part.key)) not in self._read:
            self._read[key] = [
                SeenOutput(o.key, o.case_id, o.trial, seen_digest(o.id, view_of(judge, o)))
                for o in self.workspace.store.runs.outputs(part)
            ]
        return self._read[key]

    def _scores(self, name: str) -> list[dict[int | None, list[float]]]:
        """Each case's scores, by trial."""
        criterion, labels = self.workspace.judges[name].criterion, self.labels[name]
        cases: dict[str, dict[int | None, list[float]]] = defaultdict(lambda: defaultdict(list))
        for case, trial, seen in self._seen(name):
            if seen in labels:
                cases[case][trial].append(label_score(labels[seen], criterion))
        return list(cases.values())


def _scoring(judges: Sequence[Judge], outputs: Sequence[Output]) -> list[TaskGroup]:
    return [TaskGroup(j, NO_OCCASION, j.tasks(outputs)) for j in judges if _keeps_verdicts(j)]


def _keeps_verdicts(judge: Judge) -> bool:
    return judge.criterion.subject == "output"
