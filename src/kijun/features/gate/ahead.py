"""`gate --system`: judging a trial while it is being made, and starting the next one early.

A rough forecast from the answers so far keeps the waste small. It chooses only what is asked
ahead. The rounds still choose the evidence, so a wrong forecast costs time or calls, and no more.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

import numpy as np

from kijun.core.checks.run import fail_a_check
from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.meaning import interpreter
from kijun.core.lock_changes import contract_changes
from kijun.core.ratings.verdicts import label_score
from kijun.core.runner.runner import Runner
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import AnchorSet
from kijun.features.gate.analysis.change import limits_for
from kijun.features.gate.analysis.evidence import Comparison
from kijun.features.gate.analysis.likeness import same_mix
from kijun.features.gate.analysis.sensitivity import Sensitivity
from kijun.features.gate.pairing import output_refs, view_of
from kijun.features.gate.rounds import first_anchor_tasks
from kijun.features.generate import TrialMaker
from kijun.files.lock import LockedFiles
from kijun.records.checks import FunctionCheck, MaxLatency
from kijun.records.outputs import Output, Run
from kijun.records.ratings import Answer
from kijun.stats.paired import Differences, Finding, next_round

_ENOUGH = 0.8  # of a trial's cases, to guess how the whole will come out
_NEARLY_ALL = 0.95  # of them, to be nearly sure
_LOOKS = 40  # at least, in each trial
_REPEATED = 20  # answers that come out as before, for a system to be taken as deterministic


class TrialForecast:
    """What one judge will probably find of the trial that is under way."""

    def __init__(self, workspace: Workspace, judge: Judge, approved: LockedFiles, old: Run) -> None:
        locked, criterion = approved.lock.judges[judge.name], judge.criterion
        self.judge, self.decides = judge, not locked.provisional
        self.finding: Finding | None = None  # None while it is too early to tell
        self.has_enough = False  # whether the rounds will probably stop early
        self._policy = workspace.config.policy_of(judge.name)
        self._sensitivity = Sensitivity.of(locked.evidence, criterion) if self.decides else None
        self._meant = interpreter(criterion, judge.config)
        anchors = AnchorSet.stored(workspace, approved.scored_anchors(), judge.criterion_name)
        self._anchors = [task for tasks in first_anchor_tasks(judge, anchors) for task in tasks]
        baseline = output_refs(workspace, old, judge, self._policy)
        self._old = {case: [e.view for e in entries] for case, entries in baseline.items()}
        self._before = {
            case: fmean(label_score(label, criterion) for label in labels)
            for case, entries in baseline.items()
            if (labels := [locked.baseline[e.seen] for e in entries if e.seen in locked.baseline])
        }
        self._new = defaultdict[str, list[str]](list)  # each case's views
        self._after = defaultdict[str, dict[tuple[int | None, int], float]](dict)  # by trial, step
        self._awaited: set[str] = set()  # the digests of the outputs that have arrived
        self._unchanged = defaultdict[int, set[str]](set)  # each trial's cases
        self._judged = defaultdict[int, set[str]](set)
        self._trial = self._look = self._cases = self._next_look = 0

    def begin(self, trial: int, look: int, cases: int) -> None:
        self._trial, self._look, self._cases = trial, look, cases
        self.finding, self.has_enough, self._next_look = None, False, 0

    @property
    def seen(self) -> float:
        """The share of the trial's cases whose difference is known."""
        return (len(self._unchanged[self._trial]) + len(self._judged[self._trial])) / self._cases

    def arrived(self, output: Output) -> list[Task]:
        """The tasks that this output will probably bring. The first one brings the anchors."""
        case = output.case_id
        self._new[case].append(view_of(self.judge, output))
        if case not in self._after and same_mix(self._old.get(case, []), self._new[case]):
            self._unchanged[output.fields["trial"]].add(case)
            return []
        self._awaited.add(output.digest)
        tasks, self._anchors = self._anchors, []
        if self._look > 1 or (case in self._before and not self.has_enough):
            tasks += self.judge.tasks([output])
        return tasks

    def answered(self, task: Task, answer: Answer) -> None:
        case, criterion = task.output.case_id, self.judge.criterion
        if task.output.digest not in self._awaited:
            return
        trial = task.output.fields["trial"]
        self._judged[trial].add(case)
        if (label := self._meant(answer.label, answer.score)["label"]) in criterion.labels:
            self._after[case][trial, task.step] = label_score(label, criterion)
        judged = len(self._judged[self._trial])
        if judged >= self._next_look:
            self._next_look = judged + min(next_round(judged), 1 + self._cases // _LOOKS)
            self._forecast()

    def learn(self, judged: Comparison) -> None:
        """Take in what the rounds found, which includes answers that the store already had."""
        self._anchors = []
        for case in judged.cases:
            if (before := case.sides(judged.score)[0]) is not None:
                self._before[case.id] = before
            scores = (((s.trial, s.step), judged.score(s)) for s in case.after)
            self._after[case.id] |= {key: score for key, score in scores if score is not None}

    def _forecast(self) -> None:
        unchanged, judged = np.zeros(len(self._unchanged[self._trial])), self._judged[self._trial]
        scored = sorted(judged & self._before.keys() & self._after.keys())
        drawn = np.array([fmean(self._after[c].values()) - self._before[c] for c in scored])
        changed = self._cases - len(unchanged)
        limits = limits_for(self._policy, 1, self._look, self._sensitivity)
        if scored and self.seen >= _ENOUGH:
            whole = Differences.whole([*unchanged, *np.resize(drawn, changed)])
            self.finding = whole.finding(limits)
        elif self._look == 1:  # with more trials, the rounds draw every case
            finding = Differences(unchanged, drawn, changed - len(drawn)).finding(limits)
            self.has_enough = finding != "undecided"
            self.finding = finding if self.has_enough else None


class TrialsAhead:
    """Offers the judges each output as it arrives, and the system the trial after this one.

    It is told of arrivals and answers on the runner's loop, and of the rest from outside.
    """

    def __init__(self, runner: Runner, maker: TrialMaker, approved: LockedFiles, old: Run) -> None:
        workspace = runner.workspace
        self._runner, self._maker = runner, maker
        self._forecasts = {
            judge.name: TrialForecast(workspace, judge, approved, old)
            for judge in _can_forecast(runner, approved)
        }
        outright = {
            name: check
            for name, check in workspace.config.checks.items()
            if not (check.by_rate or isinstance(check, FunctionCheck))
        }
        self._strict = replace(
            workspace, config=workspace.config.model_copy(update={"checks": outright})
        )
        checks = workspace.config.checks.values()
        # A call that is made while Kijun works on the last trial could be timed as slower.
        self._may_generate = not any(isinstance(check, MaxLatency) for check in checks)
        self._next: Sequence[Output] = ()  # the calls of the trial after this one
        self._offered = False, False  # whether they are likely to be needed, and nearly sure
        self._stopped = False
        self._backlog: list[Output] = []  # arrivals, until the system has shown itself to be slow
        self._answers: dict[str, str | None] = {}  # each case's first
        self._repeated: list[bool] = []
        if self._forecasts:
            maker.arrived, runner.watch = self._arrived, self._answered

    def begin(self, trial: int, look: int, is_last: bool) -> None:
        """This trial is now needed, and makes `look` trials in all."""

        def on_the_loop() -> None:
            self._next, self._offered = following, (False, False)
            self._backlog.clear()
            for forecast in self._forecasts.values():
                forecast.begin(trial, look, len(self._maker.cases))

        wanted = self._forecasts and self._may_generate and not is_last
        following = self._maker.missing([trial + 1]) if wanted else []
        self._runner.call(on_the_loop)

    def learn(self, judges: Mapping[str, Comparison]) -> None:
        def on_the_loop() -> None:
            for name in self._forecasts.keys() & judges.keys():
                self._forecasts[name].learn(judges[name])

        self._runner.call(on_the_loop)

    def end(self) -> None:
        """No further trial is needed."""
        self._runner.call(self._stop)

    def _arrived(self, output: Output) -> None:
        self._backlog.append(output)
        while self._backlog and self._maker.is_slow and not self._stopped:
            self._offer(self._backlog.pop())

    def _offer(self, output: Output) -> None:
        if output.case_id in self._answers:
            self._repeated.append(self._answers[output.case_id] == output.text)
        self._answers.setdefault(output.case_id, output.text)
        deterministic = len(self._repeated) == _REPEATED and all(self._repeated)
        if deterministic or any(fail_a_check(self._strict, [output])):
            self._stop()
            return
        for forecast in self._forecasts.values():
            self._runner.offer(forecast.judge, forecast.arrived(output))

    def _answered(self, judge: Judge, task: Task, answer: Answer) -> None:
        if self._stopped or not (forecast := self._forecasts.get(judge.name)):
            return
        forecast.answered(task, answer)
        if forecast.has_enough:
            self._runner.withdraw(judge)
        deciding = [each for each in self._forecasts.values() if each.decides]
        findings = {each.finding for each in deciding}
        likely = "undecided" in findings and not findings & {"worse", None}
        sure = likely and all(each.has_enough or each.seen >= _NEARLY_ALL for each in deciding)
        if (likely, sure) != self._offered:
            self._offered = likely, sure
            self._maker.offer(self._next if likely else (), sure)

    def _stop(self) -> None:
        self._stopped = True
        self._maker.offer(())
        for forecast in self._forecasts.values():
            self._runner.withdraw(forecast.judge)


def _can_forecast(runner: Runner, approved: LockedFiles) -> Iterable[Judge]:
    """The judges that gate as they were locked. A pair judge has no task until pairs are made."""
    workspace = runner.workspace
    for name in workspace.config.gate:
        judge = workspace.judges[name]
        changed = contract_changes(judge, approved.lock.judges.get(name))
        if not changed and judge.criterion.subject != "pair":
            with suppress(KijunError):  # its first round says what is wrong, if it comes to that
                if runner.open_ahead(judge):
                    yield judge
