"""One period, from its stored sample to its report and the state kept for the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from kijun.core.checks.report import ChecksReport
from kijun.core.checks.run import definitions, run_checks
from kijun.core.checks.tool_use import observe
from kijun.core.degenerate import UsualAnswers, answers_in, faults_of
from kijun.core.judges.columns import empty_columns, require_columns, seen_in_anchors
from kijun.core.lock_changes import reading
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.calibrate import AnchorSet
from kijun.features.monitor import labelling
from kijun.features.monitor.analysis.drift import (
    Cause,
    JudgeState,
    PeriodCounts,
    by_slice,
    coarse_slices,
    in_unseen_slices,
    strata_of,
    update_judge,
    update_mix,
    worst_cause,
)
from kijun.features.monitor.analysis.findings import (
    LISTED,
    JudgeFinding,
    PeriodVerdicts,
    judge_finding,
    mix_of,
)
from kijun.features.monitor.analysis.shares import follow_shares
from kijun.features.monitor.analysis.state import MonitorState
from kijun.features.monitor.analysis.trends import Series, Trend, TrendState, update_trend
from kijun.features.monitor.intake import Intake, period_of
from kijun.features.monitor.report import MonitorReport, Queued
from kijun.features.monitor.scoring import PeriodScoring, outcomes_of, sample_tasks
from kijun.files.lock import LOCK, LockedFiles
from kijun.records.base import digest
from kijun.records.outputs import Run
from kijun.records.ratings import slice_names
from kijun.render.figures import count
from kijun.stats.detector import DetectorState


def measured(workspace: Workspace, run: Run, outputs: pl.DataFrame) -> Iterator[Series]:
    yield Series("length", "measure", outputs["length"].drop_nulls().to_list())
    if "messages" in run.columns:
        rules = digest(workspace.config.agents.model_dump(mode="json"))
        for name, values in observe(workspace, run).measures().items():
            yield Series(name, "measure", list(values.values()), rules)


def failed(workspace: Workspace, checked: ChecksReport, outputs: pl.DataFrame) -> Iterator[Series]:
    defined = definitions(workspace)
    for name, failing in checked.failing.items():
        values = [key in failing for key in outputs["output"]]
        yield Series(name, "check", values, digest(defined[name]))


def observed(workspace: Workspace, sitting: TaskGroup) -> Series:
    """An observed judge's passes, or its scores where passing has no meaning."""
    judge, ratings = sitting.judge, workspace.store.ratings
    verdicts = outcomes_of(judge, ratings.frame(occasion=sitting.occasion, reasons=False))
    column = "passed" if verdicts["passed"].count() else "value"
    version = digest([judge.digest, reading(judge), column])
    return Series(judge.name, "judge", verdicts[column].drop_nulls().to_list(), version)


_ENOUGH_ANSWERS = 30  # to show what the usual ones are like


@dataclass(frozen=True)
class PeriodJudges:
    """Who rates a period. Locked judges can raise an alarm, and observed ones only warn."""

    hearings: list[PeriodScoring]
    observers: list[TaskGroup]
    notes: list[str]

    @property
    def sittings(self) -> list[TaskGroup]:
        return [*(s for hearing in self.hearings for s in hearing.sittings), *self.observers]


def select_judges(workspace: Workspace, approved: LockedFiles, run: Run) -> PeriodJudges:
    locked, anchors = approved.lock.judges, approved.anchors()
    judges = [judge for judge in workspace.judges.values() if judge.criterion.subject != "pair"]
    hearings, observers = [], []
    notes = [
        f"The judge {name} is in {LOCK} but no longer in kijun.toml, so it was not asked."
        for name in locked
        if name not in workspace.judges
    ]
    traffic = partial(workspace.store.runs.outputs, run)
    for judge in judges:
        empty = empty_columns(seen_in_anchors(judge, anchors), traffic())
        if column := judge.lacks(run.columns) or next(iter(empty), None):
            notes.append(f"The judge {judge.name} was not asked: the traffic has no `{column}`.")
        elif judge.name in locked:
            own = AnchorSet.stored(workspace, anchors, locked[judge.name].criterion)
            hearings.append(PeriodScoring(workspace, judge, locked[judge.name], own, run))
        else:
            observers.append(sample_tasks(workspace, judge, run))
    if not hearings:
        for judge in (judge for judge in judges if judge.name in locked):
            judge.require(run.columns, "the traffic")
            require_columns(judge, seen_in_anchors(judge, anchors), traffic(), "the traffic")
        raise KijunError(
            f"No judge of single outputs or steps is in both {LOCK} and kijun.toml.",
            "Give one a [gate.NAME] entry, then run `kijun lock`. Its anchors tell a change in "
            "the judge from a change in the system.",
        )
    asked = (hearing.judge for hearing in hearings)
    if waiting := labelling.unanchored(workspace, approved, asked, period_of(run)):
        days = count(workspace.config.privacy.retention_days, "day")
        notes.append(
            f"Not among the anchors yet: {count(len(waiting), 'output')} that people failed, from "
            f"{min(waiting)} on. Run `kijun lock` before their text is purged, after {days}."
        )
    return PeriodJudges(hearings, observers, notes)


class PeriodAnalysis:
    def __init__(
        self,
        workspace: Workspace,
        intake: Intake,
        run: Run,
        panel: PeriodJudges,
        memory: MonitorState,
    ) -> None:
        self._workspace, self._run, self._panel = workspace, run, panel
        self._period, self._runs, self._copy_of = intake.period, intake.runs, intake.copy_of
        self._late = self._period < memory.newest
        self._outputs = workspace.store.runs.frame([run])
        self._slices = self._watched_slices(memory)
        self._restarted = memory.slices not in (None, self._slices)
        self._was = memory.accepting(self._period) if self._restarted else memory
        self._strata = strata_of(self._outputs, self._slices)
        self._checked = run_checks(workspace, run)
        self._usual_answers, self._degenerate = self._find_degenerate()

    def weigh(self, runner: Runner) -> tuple[MonitorReport, MonitorState]:
        """The memory stays as it was where the calls were cut short, or no judge answered."""
        runner.rate(*self._panel.sittings)
        heard = [(h, h.heard(self._strata, self._degenerate)) for h in self._panel.hearings]
        followed = {h.judge.name: self._follow(runner, h, said) for h, said in heard if said.usable}
        now, trends, queued = self._was, list[Trend](), Queued()
        if weighed := bool(followed) and not runner.cut_short:
            courses, trends = self._trends()
            now = replace(
                now,
                newest=max(now.newest, self._period),
                slices=self._slices,
                judges=now.judges | followed,
                mix=self._mix(),
                answers=self._usual_answers,
                trends=now.trends | courses,
            )
            queued = self._queue({h.judge.name: said.sample for h, said in heard})
        judges = {
            h.judge.name: self._finding(h, said, followed.get(h.judge.name) if weighed else None)
            for h, said in heard
        }
        return self._report(judges, now.mix, trends, queued, weighed), now

    def _watched_slices(self, memory: MonitorState) -> tuple[str, ...]:
        named = self._workspace.config.monitor.slices
        if named is not None:
            return tuple(sorted(set(named)))
        return coarse_slices(self._outputs) if memory.slices is None else memory.slices

    def _find_degenerate(self) -> tuple[UsualAnswers | None, dict[int, str]]:
        """The usual answers to remember, and the degenerate outputs' ids by their keys."""
        owners, answers = [], []
        for output in self._workspace.store.runs.outputs(self._run):
            asked = [output.get("input"), output.get("context")]
            for answer in answers_in(output, digest(asked) if asked[0] else output.case_id):
                owners.append((output.key, output.id))
                answers.append(answer)
        usual = self._was.answers or UsualAnswers.of(answers)
        found = zip(owners, faults_of(answers, usual), strict=True)
        kept = usual if len(answers) >= _ENOUGH_ANSWERS else self._was.answers
        return kept, dict(owner for owner, faults in found if faults)

    def _before(self, hearing: PeriodScoring) -> JudgeState:
        was = self._was.judges.get(hearing.judge.name, JudgeState())
        return was.under(hearing.lock, hearing.at_lock, self._period)

    def _follow(self, runner: Runner, hearing: PeriodScoring, heard: PeriodVerdicts) -> JudgeState:
        if runner.cut_short:
            return self._before(hearing)
        sample = {} if self._copy_of else heard.sample_passes
        seen = PeriodCounts(
            self._period, heard.anchor_passes, sample, hearing.version, hearing.approved, self._late
        )
        bridge = partial(hearing.bridge, runner, self._runs, self._slices)
        was = self._before(hearing)
        shares = was.shares
        if seen.approved and was.version != seen.version:  # a new judge has doubts of its own
            shares = {kind: stream for kind, stream in shares.items() if kind == "degenerate"}
        if not self._copy_of:
            shares = follow_shares(shares, self._period, heard.shares, self._late)
        return replace(update_judge(was, seen, bridge), shares=shares)

    def _mix(self) -> DetectorState:
        if self._copy_of:
            return self._was.mix
        return update_mix(self._was.mix, self._period, Counter(self._strata.values()), self._late)

    def _trends(self) -> tuple[dict[str, TrendState], list[Trend]]:
        workspace, courses, trends = self._workspace, {}, []
        for seen in (
            *measured(workspace, self._run, self._outputs),
            *failed(workspace, self._checked, self._outputs),
            *(observed(workspace, sitting) for sitting in self._panel.observers),
        ):
            if seen.values and not self._copy_of:
                key = f"{seen.kind} {seen.name}"
                was = self._was.trends.get(key)
                courses[key], trend = update_trend(was, self._period, seen, self._late)
                trends.append(trend)
        return courses, trends

    def _queue(self, verdicts: dict[str, pl.DataFrame]) -> Queued:
        if self._copy_of:
            return Queued()
        seen = by_slice(self._was.mix.history)
        unseen = in_unseen_slices(self._strata, seen) if self._was.mix.history else []
        return labelling.queue(self._workspace, list(self._strata), verdicts, unseen)

    def _finding(
        self, hearing: PeriodScoring, heard: PeriodVerdicts, now: JudgeState | None
    ) -> JudgeFinding:
        was = self._before(hearing)
        start = max(self._was.labels_from, was.locked_from)
        labels = labelling.audit_of(self._workspace, hearing.judge, self._runs, start)
        found = judge_finding(was, now or was, heard, labels)
        if found.silent:
            found = found.model_copy(update={"first_error": hearing.first_error()})
        if found.risen("degenerate"):
            first = list(self._degenerate.values())[:LISTED]
            found = found.model_copy(update={"first_degenerate": first})
        if not found.system_since:
            return found
        worst_slice = found.slices[0].slice if found.slices else ""
        failed = heard.sample.filter(passed=False)["output"]
        keys = sorted(failed, key=lambda key: worst_slice not in self._strata[key])
        return found.model_copy(update={"first_failed": hearing.failures(keys)})

    def _report(
        self,
        judges: dict[str, JudgeFinding],
        mix: DetectorState,
        trends: Sequence[Trend],
        queued: Queued,
        weighed: bool,
    ) -> MonitorReport:
        counts, present = Counter(self._strata.values()), slice_names(self._outputs)
        traffic = mix_of(self._was.mix, mix, counts, self._slices, present)
        causes: list[Cause] = [found.cause for found in judges.values()]
        cause = worst_cause([*causes, "traffic"] if traffic.since and weighed else causes)
        onsets = [since for f in judges.values() for since in (f.system_since, f.judge_since)]
        onsets += [share.since for f in judges.values() for share in f.shares.values()]
        return MonitorReport(
            cause=cause,
            since=traffic.since if cause == "traffic" else min(filter(None, onsets), default=None),
            period=self._period,
            run=self._run.name,
            product_version=self._run.product_version,
            rows=self._run.sampling["rows"],
            sampled=self._run.size,
            judges=judges,
            traffic=traffic,
            trends=trends,
            queued=queued,
            notes=[*self._panel.notes, *self._notes()],
            weighed=weighed,
        )

    def _notes(self) -> Iterator[str]:
        yield from self._checked.not_run()
        for name in sorted(set(self._slices) - set(slice_names(self._outputs))):
            yield f"The slice `{name}` is watched, and the sample has none. Was it renamed?"
        if self._copy_of:
            yield (
                f"These are the very rows of {self._copy_of}, so only the anchors were counted. "
                "Is the export stale?"
            )
        if self._late:
            yield f"This period came after {self._was.newest}. It counts, but can end no alarm."
        if self._restarted:
            yield "The watched slices changed, so production's history starts again."
        elif self._was.labels_from == self._period:
            yield "This period was accepted as the new normal."
