"""One period, from its stored sample to its report and the next memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from kijun.analysis.degenerate import UsualAnswers, answers_in, faults_of
from kijun.analysis.monitor.drift import Cause, Period, Watch, by_slice, follow, follow_mix, worst
from kijun.analysis.monitor.findings import LISTED, Finding, Heard, finding, mix_of
from kijun.analysis.monitor.memory import Memory
from kijun.analysis.monitor.report import Monitored, Queued
from kijun.analysis.monitor.shares import follow_shares
from kijun.analysis.monitor.strata import coarse_slices, in_unseen_slices, strata_of
from kijun.analysis.monitor.trends import Course, Trend, follow_trend
from kijun.engine.anchors import AnchorSet
from kijun.engine.checking import run_checks
from kijun.engine.production import labelling, series
from kijun.engine.production.hearing import Hearing, sample_sitting
from kijun.engine.production.intake import Intake, period_of
from kijun.engine.runner import Runner, Sitting
from kijun.engine.seen_columns import empty_columns, require_columns, seen_in_anchors
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.lock import LOCK, Approved
from kijun.records.base import digest
from kijun.records.outputs import Run
from kijun.records.ratings import slice_names
from kijun.render.figures import count
from kijun.stats.detector import Stream

_ENOUGH_ANSWERS = 30  # to show what the usual ones are like


@dataclass(frozen=True)
class Panel:
    """Who rates a period. Locked judges can raise an alarm, and observed ones only warn."""

    hearings: list[Hearing]
    observers: list[Sitting]
    notes: list[str]

    @property
    def sittings(self) -> list[Sitting]:
        return [*(s for hearing in self.hearings for s in hearing.sittings), *self.observers]


def convene(workspace: Workspace, approved: Approved, run: Run) -> Panel:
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
            hearings.append(Hearing(workspace, judge, locked[judge.name], own, run))
        else:
            observers.append(sample_sitting(workspace, judge, run))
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
    return Panel(hearings, observers, notes)


class Weighing:
    def __init__(
        self, workspace: Workspace, intake: Intake, run: Run, panel: Panel, memory: Memory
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

    def weigh(self, runner: Runner) -> tuple[Monitored, Memory]:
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

    def _watched_slices(self, memory: Memory) -> tuple[str, ...]:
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

    def _before(self, hearing: Hearing) -> Watch:
        was = self._was.judges.get(hearing.judge.name, Watch())
        return was.under(hearing.lock, hearing.at_lock, self._period)

    def _follow(self, runner: Runner, hearing: Hearing, heard: Heard) -> Watch:
        if runner.cut_short:
            return self._before(hearing)
        sample = {} if self._copy_of else heard.sample_passes
        seen = Period(
            self._period, heard.anchor_passes, sample, hearing.version, hearing.approved, self._late
        )
        bridge = partial(hearing.bridge, runner, self._runs, self._slices)
        was = self._before(hearing)
        shares = was.shares
        if seen.approved and was.version != seen.version:  # a new judge has doubts of its own
            shares = {kind: stream for kind, stream in shares.items() if kind == "degenerate"}
        if not self._copy_of:
            shares = follow_shares(shares, self._period, heard.shares, self._late)
        return replace(follow(was, seen, bridge), shares=shares)

    def _mix(self) -> Stream:
        if self._copy_of:
            return self._was.mix
        return follow_mix(self._was.mix, self._period, Counter(self._strata.values()), self._late)

    def _trends(self) -> tuple[dict[str, Course], list[Trend]]:
        workspace, courses, trends = self._workspace, {}, []
        for seen in (
            *series.measured(workspace, self._run, self._outputs),
            *series.failed(workspace, self._checked, self._outputs),
            *(series.observed(workspace, sitting) for sitting in self._panel.observers),
        ):
            if seen.values and not self._copy_of:
                key = f"{seen.kind} {seen.name}"
                was = self._was.trends.get(key)
                courses[key], trend = follow_trend(was, self._period, seen, self._late)
                trends.append(trend)
        return courses, trends

    def _queue(self, verdicts: dict[str, pl.DataFrame]) -> Queued:
        if self._copy_of:
            return Queued()
        seen = by_slice(self._was.mix.history)
        unseen = in_unseen_slices(self._strata, seen) if self._was.mix.history else []
        return labelling.queue(self._workspace, list(self._strata), verdicts, unseen)

    def _finding(self, hearing: Hearing, heard: Heard, now: Watch | None) -> Finding:
        was = self._before(hearing)
        start = max(self._was.labels_from, was.locked_from)
        labels = labelling.audit_of(self._workspace, hearing.judge, self._runs, start)
        found = finding(was, now or was, heard, labels)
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
        judges: dict[str, Finding],
        mix: Stream,
        trends: Sequence[Trend],
        queued: Queued,
        weighed: bool,
    ) -> Monitored:
        counts, present = Counter(self._strata.values()), slice_names(self._outputs)
        traffic = mix_of(self._was.mix, mix, counts, self._slices, present)
        causes: list[Cause] = [found.cause for found in judges.values()]
        cause = worst([*causes, "traffic"] if traffic.since and weighed else causes)
        onsets = [since for f in judges.values() for since in (f.system_since, f.judge_since)]
        onsets += [share.since for f in judges.values() for share in f.shares.values()]
        return Monitored(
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
