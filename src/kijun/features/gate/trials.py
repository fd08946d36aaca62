"""`gate --system`: one trial of every case, and then another while the release is undecided.

A gate that did not pass leaves its trials for the next gate of the same system to add to. Starting
afresh would let a release be tried until it is lucky.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import fmean

from kijun.core.checks.report import ChecksReport
from kijun.core.judges.judge import Judge
from kijun.core.runner.runner import NO_OCCASION, Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.features.gate.ahead import TrialsAhead
from kijun.features.gate.analysis.change import Look
from kijun.features.gate.analysis.decide import decide
from kijun.features.gate.analysis.evidence import Comparison, Evidence
from kijun.features.gate.analysis.trials import Trials
from kijun.features.gate.analysis.ways_out import trials_may_help
from kijun.features.gate.bundle import read_bundle
from kijun.features.gate.pairing import as_shown
from kijun.features.gate.rounds import REPEATS
from kijun.features.gate.style_shift import CONTROLS
from kijun.features.generate import TrialMaker
from kijun.files.lock import LockedFiles
from kijun.records.columns import must_pass
from kijun.records.lock import ANCHOR_REPEATS
from kijun.records.outputs import ANSWERS, SYSTEM_ERROR, Output, Run
from kijun.stats.paired import Differences
from kijun.store.documents import DocumentKind

TRIALS = DocumentKind("trials", Trials)  # by their recipe
ASKED_AGAIN = 20  # cases that must repeat their answers for a system to count as deterministic
# The levels at which a new trial shows that the system is no longer the one that made the earlier
# trials. Only a better one could help a release that is tried again, so that must be beyond doubt.
_SHOWN_WORSE, _SHOWN_BETTER = 0.01, 0.001


class TrialRounds:
    """The candidate as it grows. Each round stores all of its trials so far as one run."""

    def __init__(self, maker: TrialMaker, most: int, bundle: str | Path | None) -> None:
        self.maker, self.most = maker, most
        self._earlier = _earlier_trials(maker.workspace, maker.recipe, bundle)
        self._first = 1 + max(_numbers(self._earlier), default=-1)  # the first new trial's number
        self._made: list[Output] = []
        self._run: Run | None = None
        self._deterministic = False

    @property
    def summary(self) -> Trials:
        return Trials(
            system=self.maker.system.name,
            recipe=self.maker.recipe,
            run=self._run.name if self._run else "",
            count=len(_numbers([*self._earlier, *self._made])),
            earlier=len(_numbers(self._earlier)),
            deterministic=self._deterministic,
        )

    @property
    def look(self) -> Look:
        """A system that gives the same answers again is tested as a file is."""
        return "in_rounds" if self._deterministic else self.summary.count

    def plan(self, runner: Runner, approved: LockedFiles) -> None:
        """Tell the runner the most that the system and the judges might be asked."""
        if runner.needs_plan:
            calls = len(self.maker.missing(range(self._first, self._first + self.most)))
            judges = self.maker.workspace.judges.values()
            runner.plan(*(self._most_tasks(j, approved) for j in judges), system_calls=calls)

    def _most_tasks(self, judge: Judge, approved: LockedFiles) -> TaskGroup:
        """All that the judge might be asked, with the baseline as a stand-in."""
        baseline, locked = approved.baseline(), approved.lock.judges.get(judge.name)
        policy, cases = self.maker.workspace.config.policy_of(judge.name), len(self.maker.cases)
        count = len(baseline) + len(self._earlier) + self.most * cases
        repeated = sum(must_pass(o) or policy.is_high_risk(o) for o in baseline)
        count += (REPEATS - 1) * math.ceil(count * repeated / len(baseline))
        if locked and locked.flip_rate:  # for a deterministic system
            count = max(count, REPEATS * (len(baseline) + cases))
        count += 2 * min(CONTROLS, cases)
        if approved.best(judge.name):
            count += len(baseline) + len(approved.best(judge.name))
        stand_ins = [as_shown(judge, output) for output in baseline]
        anchors = [
            a.as_output()
            for a in approved.scored_anchors()
            if locked and a.criterion == locked.criterion
        ]
        tasks = (
            judge.tasks(anchors, range(ANCHOR_REPEATS)),
            judge.tasks(islice(cycle(stand_ins), count)),
        )
        return TaskGroup(judge, NO_OCCASION, chain(*tasks))

    def add(self, runner: Runner, ahead: TrialsAhead) -> Run | None:
        """The candidate with one more trial of every case, or None if calls ran out."""
        made = len(_numbers(self._made))
        ahead.begin(self._first + made, self.summary.count + 1, is_last=made + 1 == self.most)
        self._made += self.maker.make(runner, [self._first + made])
        return None if runner.cut_short else self._stored()

    def after(self, runner: Runner, evidence: Evidence, ahead: TrialsAhead) -> Run | None:
        """The candidate to judge next, or None where this one is the last."""
        ahead.learn(evidence.judges)
        made = len(_numbers(self._made))
        holding = [judge for judge in evidence.judges.values() if judge.can_hold]
        if self._earlier and made == 1 and self._is_another_system(holding, evidence.checks):
            self._earlier = []
            return self._stored()
        if self._deterministic or not trials_may_help(evidence):
            return None
        if decide(evidence).outcome != "human_review":
            return None
        if made == 1 < self.most and not self._earlier and self._repeats_itself(runner, holding):
            self._deterministic = True
            return self._run
        return None if made == self.most or runner.cut_short else self.add(runner, ahead)

    def finish(self, evidence: Evidence, cut_short: bool) -> Evidence:
        """The evidence with its trials, which the store and the bundle keep for the next gate.

        A gate that was cut short passes on only what it was given: its own trials are drafts.
        """
        if cut_short:
            outputs, carried = self._earlier, True
        else:
            outputs = [*self._earlier, *self._made]
            carried = not (self._deterministic or _outage(evidence, outputs) or _passed(evidence))
        trials = Trials(**dict(self.summary) | {"carried": carried})
        if not cut_short:
            self.maker.workspace.store.documents.save(TRIALS, trials.recipe, trials)
            self.maker.finish()
        rows = [output.row for output in outputs]
        return evidence.model_copy(update={"trials": trials, "generated": rows})

    def _stored(self) -> Run:
        self._run = self.maker.store([*self._earlier, *self._made])
        return self._run

    def _repeats_itself(self, runner: Runner, judges: Iterable[Comparison]) -> bool:
        """Ask a few cases again: those that moved, where a system that varies would show it."""
        moved = [c.id for j in judges for c in j.cases if c.difference(j.score).value]
        ids = [*dict.fromkeys([*moved, *(case.case_id for case in self._made)])][:ASKED_AGAIN]
        again = self.maker.make(runner, [self._first + 1], ids)
        first = [output for output in self._made if output.case_id in ids]
        return _answers(first) == _answers(again)

    def _is_another_system(self, judges: Iterable[Comparison], checks: ChecksReport) -> bool:
        """Whether the new trial scores unlike the earlier ones, as after an endpoint's update."""
        assert self._run
        stored = self.maker.workspace.store.runs.frame([self._run])
        outputs = stored.select("case_id", "trial", "output").rows()
        checked = (
            [(case, trial, float(key not in failing)) for case, trial, key in outputs]
            for name, failing in checks.failing.items()
            if not checks.checks[name].alert
        )
        judged = ([(c.id, s.trial, j.score(s)) for c in j.cases for s in c.after] for j in judges)
        return any(map(self._scores_unlike, checked)) or any(map(self._scores_unlike, judged))

    def _scores_unlike(self, scores: Iterable[tuple[str, int | None, float | None]]) -> bool:
        """The test for one judge or check, given each output's case, trial and score."""
        earlier, new = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
        for case, trial, score in scores:
            if score is not None:
                (new if trial == self._first else earlier)[case].append(score)
        changes = [fmean(new[case]) - fmean(earlier[case]) for case in new if case in earlier]
        fell, rose = Differences.whole(changes), Differences.whole([-c for c in changes])
        return fell.shown_lower(_SHOWN_WORSE) or rose.shown_lower(_SHOWN_BETTER)


def _earlier_trials(workspace: Workspace, recipe: str, bundle: str | Path | None) -> list[Output]:
    """The trials that the store or the bundle carries for this recipe, whichever has more."""
    stored, bundled = [], []
    for document in workspace.store.documents.newest(TRIALS, recipe):
        if document.body.carried and (run := workspace.store.runs.find(document.body.run)):
            stored = list(workspace.store.runs.outputs(run))
    if bundle and Path(bundle).is_file() and Path(bundle).stat().st_size:
        evidence = read_bundle(bundle)
        if evidence.trials and evidence.trials.carried and evidence.trials.recipe == recipe:
            bundled = [Output.from_row(row) for row in evidence.generated]
    return max(stored, bundled, key=len)


def _passed(evidence: Evidence) -> bool:
    return decide(evidence).outcome == "pass"


def _outage(evidence: Evidence, outputs: Iterable[Output]) -> bool:
    """Whether the system failed to answer, as with a missing key. A rerun should mend that."""
    likeness = evidence.likeness
    crashed = any(output.fields.get(SYSTEM_ERROR) for output in outputs)
    broken = likeness.all_crashed or any(r.fault in ("blank", "error") for r in likeness.degenerate)
    return broken or (crashed and evidence.checks.blocked)


def _numbers(outputs: Iterable[Output]) -> set[int]:
    return {output.fields["trial"] for output in outputs}


def _answers(outputs: Sequence[Output]) -> list[list[object]]:
    return [[o.fields.get(name) for name in (*ANSWERS, "messages", SYSTEM_ERROR)] for o in outputs]
