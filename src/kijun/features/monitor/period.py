"""One period, from its stored sample to its report and the state kept for the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from kijun.core.checks.report import ChecksReport
from kijun.core.checks.run import definitions, run_checks
from kijun.core.checks.tool_use import observe
from kijun.core.degenerate import RunAnswers, UsualAnswers, answers_in
from kijun.core.lock_changes import reading
from kijun.core.runner.runner import Runner, TaskGroup
from kijun.core.workspace import Workspace
from kijun.features.monitor import labelling
from kijun.features.monitor.analysis.drift import (
    Cause,
    JudgeState,
    PeriodCounts,
    update_judge,
    update_mix,
    worst_cause,
)
from kijun.features.monitor.analysis.findings import (
    FailedOutput,
    FindingExamples,
    JudgeFinding,
    PeriodVerdicts,
    judge_finding,
    mix_of,
)
from kijun.features.monitor.analysis.shares import update_shares
from kijun.features.monitor.analysis.state import MonitorState
from kijun.features.monitor.analysis.strata import (
    by_slice,
    coarse_slices,
    in_unseen_slices,
    strata_of,
)
from kijun.features.monitor.analysis.trends import Series, Trend, TrendState, update_trend
from kijun.features.monitor.intake import Intake
from kijun.features.monitor.judges import PeriodJudges
from kijun.features.monitor.report import MonitorReport, Queued
from kijun.features.monitor.scoring import PeriodScoring, outcomes_of
from kijun.i18n import tr
from kijun.records.base import digest
from kijun.records.outputs import Run
from kijun.records.ratings import slice_names
from kijun.stats.detector import DetectorState

_ENOUGH_ANSWERS = 30  # to show what the usual ones are like


class PeriodAnalysis:
    """Scores one period's sample, and compares it with the periods before it."""

    def __init__(
        self,
        workspace: Workspace,
        intake: Intake,
        run: Run,
        judges: PeriodJudges,
        state: MonitorState,
    ) -> None:
        self._workspace, self._run, self._judges = workspace, run, judges
        self._period, self._runs, self._copy_of = intake.period, intake.runs, intake.copy_of
        self._late = self._period < state.newest
        self._outputs = workspace.store.runs.frame([run])
        self._slices = self._watched_slices(state)
        self._restarted = state.slices not in (None, self._slices)
        # A missed period from before an alarm is no part of it, and must leave it as it is.
        self._saved = state
        self._later_alarm = None if self._restarted else state.alarm_after(self._period)
        self._was = (state.accepting if self._restarted else state.before)(self._period)
        self._strata = strata_of(self._outputs, self._slices)
        self._checked = run_checks(workspace, run)
        self._usual_answers, self._degenerate = self._find_degenerate()

    def run(self, runner: Runner) -> tuple[MonitorReport, MonitorState]:
        """Score the period. Return its report, and the state for the next one.

        The state stays as it was where the calls were cut short, no judge answered, or the period
        is from before a standing alarm.
        """
        runner.rate(*self._judges.task_groups)
        scorings = {scoring.judge.name: scoring for scoring in self._judges.locked}
        verdicts = {n: s.verdicts(self._strata, self._degenerate) for n, s in scorings.items()}
        updated = {
            name: self._update_judge(runner, scoring, verdicts[name])
            for name, scoring in scorings.items()
            if verdicts[name].usable
        }
        now, trends, queued = self._was, list[Trend](), Queued()
        if counted := bool(updated) and not runner.cut_short:
            trend_states, trends = self._trends()
            now = replace(
                now,
                newest=max(now.newest, self._period),
                slices=self._slices,
                judges=now.judges | updated,
                mix=self._mix(),
                answers=self._usual_answers,
                trends=now.trends | trend_states,
            )
            queued = self._queue({name: each.sample for name, each in verdicts.items()})
        findings = {
            name: self._finding(scoring, verdicts[name], updated.get(name) if counted else None)
            for name, scoring in scorings.items()
        }
        report = self._report(findings, now.mix, trends, queued, counted, runner.cut_short)
        return report, self._saved if self._later_alarm else now

    def _watched_slices(self, state: MonitorState) -> tuple[str, ...]:
        named = self._workspace.config.monitor.slices
        if named is not None:
            return tuple(sorted(set(named)))
        return coarse_slices(self._outputs) if state.slices is None else state.slices

    def _find_degenerate(self) -> tuple[UsualAnswers | None, dict[int, str]]:
        """The usual answers to remember, and the degenerate outputs' ids by their keys."""
        owners, answers = [], []
        for output in self._workspace.store.runs.outputs(self._run):
            asked = [output.get("input"), output.get("context")]
            for answer in answers_in(output, digest(asked) if asked[0] else output.case_id):
                owners.append((output.key, output.id))
                answers.append(answer)
        together = RunAnswers(answers)
        usual = self._was.answers or together.usual()
        found = zip(owners, together.faults(usual), strict=True)
        kept = usual if len(answers) >= _ENOUGH_ANSWERS else self._was.answers
        return kept, dict(owner for owner, faults in found if faults)

    def _judge_before(self, scoring: PeriodScoring) -> JudgeState:
        """The judge's state before this period, under today's lock."""
        was = self._was.judges.get(scoring.judge.name, JudgeState())
        return was.under(scoring.lock, scoring.at_lock, self._period)

    def _update_judge(
        self, runner: Runner, scoring: PeriodScoring, verdicts: PeriodVerdicts
    ) -> JudgeState:
        if runner.cut_short:
            return self._judge_before(scoring)
        sample = {} if self._copy_of else verdicts.sample_passes
        seen = PeriodCounts(
            self._period,
            verdicts.anchor_passes,
            sample,
            scoring.version,
            scoring.approved,
            self._late,
        )
        bridge = partial(scoring.bridge, runner, self._runs, self._slices)
        was = self._judge_before(scoring)
        shares = was.shares
        if seen.approved and was.version != seen.version:  # a new judge has doubts of its own
            shares = {kind: stream for kind, stream in shares.items() if kind == "degenerate"}
        if not self._copy_of:
            shares = update_shares(shares, self._period, verdicts.shares, self._late)
        return replace(update_judge(was, seen, bridge), shares=shares)

    def _mix(self) -> DetectorState:
        if self._copy_of:
            return self._was.mix
        return update_mix(self._was.mix, self._period, Counter(self._strata.values()), self._late)

    def _trends(self) -> tuple[dict[str, TrendState], list[Trend]]:
        workspace, states, trends = self._workspace, {}, []
        for seen in (
            *_measure_series(workspace, self._run, self._outputs),
            *_check_series(workspace, self._checked, self._outputs),
            *(_observed_series(workspace, group) for group in self._judges.observed),
        ):
            if seen.values and not self._copy_of:
                key = f"{seen.kind} {seen.name}"
                was = self._was.trends.get(key)
                states[key], trend = update_trend(was, self._period, seen, self._late)
                trends.append(trend)
        return states, trends

    def _queue(self, verdicts: dict[str, pl.DataFrame]) -> Queued:
        if self._copy_of:
            return Queued()
        seen = by_slice(self._was.mix.history)
        unseen = in_unseen_slices(self._strata, seen) if self._was.mix.history else []
        return labelling.queue(self._workspace, list(self._strata), verdicts, unseen)

    def _finding(
        self, scoring: PeriodScoring, verdicts: PeriodVerdicts, now: JudgeState | None
    ) -> JudgeFinding:
        was = self._judge_before(scoring)
        start = max(self._was.labels_from, was.locked_from)
        labels = labelling.audit_random_labels(self._workspace, scoring.judge, self._runs, start)

        def failures(worst_slice: str) -> list[FailedOutput]:
            keys = verdicts.sample.filter(passed=False)["output"]
            return scoring.failures(sorted(keys, key=lambda k: worst_slice not in self._strata[k]))

        examples = FindingExamples(list(self._degenerate.values()), scoring.first_error, failures)
        return judge_finding(was, now or was, verdicts, labels, examples)

    def _report(
        self,
        judges: dict[str, JudgeFinding],
        mix: DetectorState,
        trends: Sequence[Trend],
        queued: Queued,
        counted: bool,
        cut_short: bool,
    ) -> MonitorReport:
        counts, present = Counter(self._strata.values()), slice_names(self._outputs)
        traffic = mix_of(self._was.mix, mix, counts, self._slices, present)
        causes: list[Cause] = [found.cause for found in judges.values()]
        cause = worst_cause([*causes, "traffic"] if traffic.since and counted else causes)
        onsets = [since for found in judges.values() for since in found.onsets]
        return MonitorReport(
            cause=cause,
            since=traffic.since if cause == "traffic" else min(onsets, default=None),
            period=self._period,
            run=self._run.name,
            product_version=self._run.product_version,
            rows=self._run.sampling["rows"],
            sampled=self._run.size,
            judges=judges,
            traffic=traffic,
            trends=trends,
            queued=queued,
            notes=[*self._judges.notes, *self._notes()],
            provisional=any(scoring.locked.provisional for scoring in self._judges.locked),
            weighed=counted,
            cut_short=cut_short,
        )

    def _notes(self) -> Iterator[str]:
        yield from self._checked.not_run()
        for name in sorted(set(self._slices) - set(slice_names(self._outputs))):
            yield tr(
                "The slice `{name}` is watched, and the sample has none. Was it renamed?", name=name
            )
        if self._copy_of:
            yield tr(
                "These are the very rows of {period}, so only the anchors were counted. "
                "Is the export stale?",
                period=self._copy_of,
            )
        if self._later_alarm:
            yield tr(
                "This period is from before the alarm of {since}, which still stands. It is "
                "compared with the other periods before that alarm.",
                since=self._later_alarm,
            )
        elif self._late:
            yield tr(
                "This period came after {newest}. It counts, but can end no alarm.",
                newest=self._was.newest,
            )
        if self._restarted:
            yield tr("The watched slices changed, so production's history starts again.")
        elif self._was.labels_from == self._period:
            yield tr("This period was accepted as the new normal.")


def _measure_series(workspace: Workspace, run: Run, outputs: pl.DataFrame) -> Iterator[Series]:
    """The outputs' lengths, and an agent's measures such as its number of tool calls."""
    yield Series("length", "measure", outputs["length"].drop_nulls().to_list())
    if "messages" in run.columns:
        rules = digest(workspace.config.agents.model_dump(mode="json"))
        for name, values in observe(workspace, run).measures().items():
            yield Series(name, "measure", list(values.values()), rules)


def _check_series(
    workspace: Workspace, checked: ChecksReport, outputs: pl.DataFrame
) -> Iterator[Series]:
    """Whether each output failed each check."""
    defined = definitions(workspace)
    for name, failing in checked.failing.items():
        values = [key in failing for key in outputs["output"]]
        yield Series(name, "check", values, digest(defined[name]))


def _observed_series(workspace: Workspace, group: TaskGroup) -> Series:
    """An observed judge's passes, or its scores where passing has no meaning."""
    judge, ratings = group.judge, workspace.store.ratings
    verdicts = outcomes_of(judge, ratings.frame(occasion=group.occasion, reasons=False))
    column = "passed" if verdicts["passed"].count() else "value"
    version = digest([judge.digest, reading(judge), column])
    return Series(judge.name, "judge", verdicts[column].drop_nulls().to_list(), version)
