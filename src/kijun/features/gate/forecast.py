"""Guessing how a trial will come out, from the answers so far. No decision rests on it."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from kijun.core.judges.judge import Judge, Task
from kijun.core.judges.meaning import interpreter
from kijun.core.ratings.verdicts import label_score
from kijun.core.workspace import Workspace
from kijun.features.calibrate import AnchorSet
from kijun.features.gate.analysis.change import limits_for
from kijun.features.gate.analysis.evidence import Comparison
from kijun.features.gate.analysis.likeness import same_mix
from kijun.features.gate.analysis.sensitivity import Sensitivity
from kijun.features.gate.pairing import output_refs, view_of
from kijun.features.gate.rounds import first_anchor_tasks
from kijun.files.lock import LockedFiles
from kijun.records.outputs import Output, Run
from kijun.records.ratings import Answer
from kijun.stats.paired import Differences, Finding, next_round

_ENOUGH = 0.8  # of a trial's cases, to guess how the whole will come out
_LOOKS = 40  # at least, in each trial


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
        scored = sorted(case for case in judged & self._before.keys() if self._after.get(case))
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
