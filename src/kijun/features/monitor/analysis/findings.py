"""The evidence of one period: on each locked judge, from random labels, and on the traffic.

Anchors cannot see a system that learns to please an unchanged judge. Its mark is that people pass
fewer of the outputs to which the judge gives the same verdicts as before.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from kijun.core.ratings.verdicts import unanswered_by_cause
from kijun.features.monitor.analysis.drift import (
    DOWN,
    Bridge,
    Cause,
    JudgeState,
    unsteady,
    worst_cause,
)
from kijun.features.monitor.analysis.shares import DOUBTFUL, WatchedShare, shares_of
from kijun.features.monitor.analysis.strata import by_slice
from kijun.i18n import Translated
from kijun.records.criteria import PASS, REVIEW
from kijun.records.policy import Policy
from kijun.render.report import Part
from kijun.stats.detector import (
    ChangeDetector,
    DetectorState,
    Tally,
    change,
    pooled,
    shared,
    tail,
    tally,
    totals,
)
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.rates import lower_bound, rate

Pair = tuple[bool, bool]  # whether the judge passed an output, and whether people did

# A few labels a period vary far more than the days do, and they are too dear to wait for more.
_LABELS = ChangeDetector(lambda old, new: {"down": tail(shared(old, new))}, wobbles=False, sudden=4)

LISTED = 10  # outputs, anchors or slices that a finding names
_BY_CHANCE = 1e-4  # silence is looked at every period, so its bound is a strict one

Labels = Mapping[str, Sequence[str | None]]  # each anchor's, a repeat each


class PeriodAgreement(Part):
    """The pass rates that people and the judge gave the same outputs."""

    people: Rate
    judge: Rate  # on the same outputs


class LabelAudit(Part):
    """Whether people have come to pass fewer of the outputs than the judge's verdicts suggest."""

    earlier: PeriodAgreement  # or all of them, where nothing fell
    fallen: PeriodAgreement | None = None
    since: str | None = None


def audit_labels(labelled: Mapping[str, Sequence[Pair]]) -> LabelAudit | None:
    """Test the random labels for a fall, from the first period on: labels come late or change."""
    stream = DetectorState()
    for period in sorted(labelled):
        stream = _LABELS.look(stream, period, _by_verdict(labelled[period]))
    if not stream.alarm:
        return LabelAudit(earlier=_agreement(stream.history)) if stream.history else None
    return LabelAudit(
        earlier=_agreement(stream.history),
        fallen=_agreement(stream.alarm.tally),
        since=stream.alarm.since,
    )


def _by_verdict(pairs: Iterable[Pair]) -> Tally:
    return tally(("passed" if judge else "failed", people) for judge, people in pairs)


def _agreement(counts: Tally) -> PeriodAgreement:
    people, n = totals(counts)
    return PeriodAgreement(people=rate(people, n), judge=rate(counts.get("passed", (0, 0))[1], n))


def passes_of(labels: Labels, passing: Collection[str]) -> Tally:
    """Count each anchor's passes, among its repeats that passed or failed."""
    given = ((anchor, label) for anchor, each in labels.items() for label in each)
    passes = {PASS, *passing}
    return tally((a, label in passes) for a, label in given if label not in (None, REVIEW))


class AnswerCounts(Part):
    """What became of the judge's calls. `pass_rate` is of those that it passed or failed."""

    pass_rate: Rate
    review: int
    unanswered: dict[str, int]

    @classmethod
    def of(cls, verdicts: pl.DataFrame) -> Self:
        passed = verdicts["passed"]
        return cls(
            pass_rate=rate(int(passed.sum()), passed.count()),
            review=verdicts.filter("unsure", pl.col("unanswered").is_null()).height,
            unanswered=unanswered_by_cause(verdicts),
        )

    @property
    def missing(self) -> int:
        return self.review + sum(self.unanswered.values())

    @property
    def mostly_missing(self) -> bool:
        return self.missing > self.pass_rate.n

    def too_silent(self, limit: float) -> bool:
        """Whether the judge is shown to leave more than `limit` of its calls unanswered."""
        silent, asked = sum(self.unanswered.values()), self.missing + self.pass_rate.n
        return self.mostly_missing or lower_bound(silent, asked, _BY_CHANCE) > limit


class ChangedAnchor(Part):
    id: str
    now_passes: bool


class AnchorChanges(AnswerCounts):
    """How the judge's verdicts on the anchors differ from the lock's."""

    at_lock: Rate
    now_pass: int  # that it mostly failed when it was locked
    now_fail: int
    first_turned: list[ChangedAnchor]
    more_turned: list[ChangedAnchor] = []  # the rest, which only the web app lists
    alarm: bool
    unsteady: bool  # far from the lock, though short of an alarm


class SliceShift(Part):
    """A rate in one slice, before and now."""

    slice: str  # NAME=VALUE
    before: Rate
    now: Rate

    @property
    def difference(self) -> float:
        return (self.now.value or 0) - (self.before.value or 0)


class FailedOutput(Part):
    id: str
    reason: str | None = None  # users' text, so the history does not keep it


class JudgeFinding(AnswerCounts):
    """One locked judge. While an alarm stands, `change` and `slices` span all of its periods."""

    cause: Cause
    system_since: str | None
    judge_since: str | None
    usual: Rate  # in the periods that this one is compared with
    change: Estimate  # within slices
    hidden_drop: float | None  # the largest that this period cannot rule out
    slices: list[SliceShift]  # the clearest falls first
    anchors: AnchorChanges
    bridge: Bridge | None
    labels: LabelAudit | None
    silent: bool  # it left more unanswered than its policy allows
    lock: str
    version: str
    served: tuple[str, ...]
    changes: list[Translated]  # since the lock, in its contract or in what answered
    shares: dict[str, WatchedShare] = {}  # degenerate, review, unanswered and doubtful
    first_degenerate: list[str] = []  # ids, while their share is in alarm
    first_failed: list[FailedOutput] = []
    first_error: str | None = None  # where it is silent; this too may hold users' text

    @property
    def onsets(self) -> list[str]:
        """The period in which each of its standing alarms began."""
        shares = (share.since for share in self.shares.values())
        return [since for since in (self.system_since, self.judge_since, *shares) if since]

    def risen(self, kind: str) -> WatchedShare | None:
        """That share, if it is in alarm."""
        share = self.shares.get(kind)
        return share if share and share.since else None

    @property
    def incomparable(self) -> bool:
        """Whether the sample has no stratum in common with the periods before it."""
        return _incomparable(self.usual, self.pass_rate, self.change)


@dataclass(frozen=True, slots=True)
class PeriodVerdicts:
    """All of one locked judge's verdicts in one period."""

    sample: pl.DataFrame  # outcomes
    anchors: pl.DataFrame  # outcomes
    sample_passes: Tally
    shares: dict[str, Tally]
    anchor_passes: Tally
    at_lock: Tally
    policy: Policy
    served: tuple[str, ...]
    changes: list[str]

    @property
    def usable(self) -> bool:
        """Whether most calls got a verdict. The few that get through an outage are not typical."""
        return not any(AnswerCounts.of(part).mostly_missing for part in (self.sample, self.anchors))


@dataclass(frozen=True, slots=True)
class FindingExamples:
    """What a finding may quote. The store is read only for an alarm that needs it."""

    degenerate: list[str]  # ids
    first_error: Callable[[], str | None]
    failures: Callable[[str], list[FailedOutput]]  # those in the given slice first


def judge_finding(
    was: JudgeState,
    now: JudgeState,
    verdicts: PeriodVerdicts,
    labels: LabelAudit | None,
    examples: FindingExamples,
) -> JudgeFinding:
    """What one period shows of one judge. `now` is `was` where it could not be counted."""
    stream, answers = now.production, AnswerCounts.of(verdicts.sample)
    before, after = _compared(was, now, verdicts.sample_passes)
    moved = change(before, after, was.production.wobble(DOWN))
    anchors, shares = _anchors(now, verdicts), shares_of(was.shares, now.shares, verdicts.shares)
    uncounted = max(0, shares[DOUBTFUL].rise)
    hidden = None if moved.low is None or stream.alarm else min(1, max(0, uncounted - moved.low))
    usual, slices = rate(*totals(before)), _slices(before, after)
    silent = any(part.too_silent(verdicts.policy.max_unanswered) for part in (answers, anchors))
    risen = {kind for kind, share in shares.items() if share.since}
    doubts = (
        now is was,
        silent,
        _incomparable(usual, answers.pass_rate, moved),
        anchors.unsteady,
        labels and labels.since,
        risen & {"review", "unanswered"},
    )
    degenerate: Cause = "system" if "degenerate" in risen else "noise"
    worst_slice = slices[0].slice if slices else ""
    return JudgeFinding(
        **dict(answers),
        cause=worst_cause([now.cause, degenerate, "undetermined" if any(doubts) else "noise"]),
        system_since=now.system_since,
        judge_since=now.judge_since,
        usual=usual,
        change=moved,
        hidden_drop=hidden,
        shares=shares,
        slices=slices,
        anchors=anchors,
        bridge=now.bridge if now.cause != "noise" else None,
        labels=labels,
        silent=silent,
        lock=now.lock,
        version=now.version,
        served=verdicts.served,
        changes=verdicts.changes,
        first_degenerate=examples.degenerate[:LISTED] if "degenerate" in risen else [],
        first_failed=examples.failures(worst_slice) if now.system_since else [],
        first_error=examples.first_error() if silent else None,
    )


def _incomparable(usual: Rate, now: Rate, within_slices: Estimate) -> bool:
    return bool(usual.n and now.n and not within_slices.n)


def _compared(was: JudgeState, now: JudgeState, sample: Tally) -> tuple[Tally, Tally]:
    """The passes before and after: around a standing alarm, or else before and in this period."""
    if alarm := now.production.alarm:
        return now.production.history, alarm.tally
    # A change of judge replaces the history, so `was` may no longer hold it.
    latest = [look.tally for look in now.production.suspects[-1:] if now is not was]
    return pooled([now.production.history], without=latest), sample


def _anchors(state: JudgeState, verdicts: PeriodVerdicts) -> AnchorChanges:
    leads = {anchor: 2 * passes - n for anchor, (passes, n) in verdicts.at_lock.items()}
    turned = [
        ChangedAnchor(id=anchor, now_passes=bool(passes))
        for anchor, (passes, _) in verdicts.anchor_passes.items()
        if leads.get(anchor, 0) * (1 if passes else -1) < 0
    ]
    now_pass = sum(anchor.now_passes for anchor in turned)
    return AnchorChanges(
        **dict(AnswerCounts.of(verdicts.anchors)),
        at_lock=rate(*totals(verdicts.at_lock)),
        now_pass=now_pass,
        now_fail=len(turned) - now_pass,
        first_turned=turned[:LISTED],
        more_turned=turned[LISTED:],
        alarm=bool(state.anchors.alarm),
        unsteady=unsteady(
            state.anchors, verdicts.at_lock, verdicts.anchor_passes, verdicts.policy.max_flip
        ),
    )


def _slices(before: Tally, after: Tally) -> list[SliceShift]:
    old, new = by_slice(before), by_slice(after)

    def rise(name: str) -> float:
        """In proportion to its standard error, so that a small slice cannot lead by chance."""
        (had, old_n), (has, new_n) = old[name], new[name]
        return (has / new_n - had / old_n) * math.sqrt(old_n * new_n / (old_n + new_n))

    worst = sorted((name for name in new if name in old), key=rise)[:LISTED]
    return [SliceShift(slice=name, before=rate(*old[name]), now=rate(*new[name])) for name in worst]


class TrafficMix(Part):
    """The share of traffic in each slice. While an alarm stands, `now` spans all of its periods."""

    watched: tuple[str, ...]
    unwatched: tuple[str, ...]
    since: str | None
    shares: list[SliceShift]  # those that moved furthest first


def mix_of(
    was: DetectorState,
    now: DetectorState,
    strata: Counter[str],
    watched: Sequence[str],
    present: Iterable[str],
) -> TrafficMix:
    """Each slice's share of the traffic, before and now."""
    before, after = was.history, {stratum: (0, n) for stratum, n in strata.items()}
    if now.alarm:
        before, after = now.history, now.alarm.tally
    sides = [(by_slice(side), totals(side)[1]) for side in (before, after)]
    shares = []
    for name in sides[0][0] | sides[1][0] if before else ():
        old, new = (rate(counts.get(name, (0, 0))[1], n) for counts, n in sides)
        shares.append(SliceShift(slice=name, before=old, now=new))
    shares.sort(key=lambda share: -abs(share.difference))
    return TrafficMix(
        watched=tuple(watched),
        unwatched=tuple(name for name in present if name not in watched),
        since=now.since,
        shares=shares[:LISTED],
    )
