"""Did the system change, or the judge? Pass rates are compared within each combination of slices.

Three streams are watched. Anchors never change, so only the judge can move them. The production
sample is compared within slices, so a change of mix does not move it. The mix is a stream too.
A *bridge* has the current judge score earlier outputs again, which tells the first two apart.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from kijun.features.monitor.analysis.strata import JOIN, by_slice
from kijun.stats.detector import (
    SUDDEN,
    Alarm,
    ChangeDetector,
    DetectorState,
    Tail,
    Tally,
    change,
    pooled,
    shared,
    tail,
    tally,
    thinned,
    totals,
)
from kijun.stats.rates import lower_bound

Cause = Literal["system", "judge", "both", "traffic", "noise", "undetermined"]

DOWN, UP, FLIPS = "down", "up", "flips"
# Beyond so many outputs, days differ by more than their samples do: in pass rate, and in mix.
PERIOD_WORTH, MIX_WORTH = 500, 300
COLLAPSE = 0.25  # a fall in pass rate that no ordinary day shows
JUDGE_ERRORS, SYSTEM_ERRORS = 2.58, 2.33  # standard errors at which a bridge names each


def _anchor_tails(history: Tally, seen: Tally) -> dict[str, Tail]:
    counts = shared(history, seen)
    passes = tail(counts)
    # A flip is a verdict in the minority of its anchor's whole history.
    lead = 2 * (counts[0] + counts[2]) - counts[1] - counts[3]
    usual = counts.copy()
    usual[::2] = np.where(lead > 0, counts[::2], counts[1::2] - counts[::2])
    return {DOWN: passes, UP: passes.mirrored(), FLIPS: tail(usual[:, lead != 0])}


def _mix_tails(history: Tally, seen: Tally) -> dict[str, Tail]:
    was, now, tails = by_slice(history), by_slice(seen), dict[str, Tail]()
    old_n, new_n = totals(history)[1], totals(seen)[1]
    for value in was | now:
        had, has = was.get(value, (0, 0))[1], now.get(value, (0, 0))[1]
        share = tail(np.array([[had], [old_n], [has], [new_n]]))
        tails |= {f"{DOWN} {value}": share, f"{UP} {value}": share.mirrored()}
    return tails


def _collapsed(history: Tally, seen: Tally) -> bool:
    """Whether the pass rate, overall or in one slice, fell further than on any ordinary day."""
    had, old_n, has, new_n = shared(history, seen)
    if not (had / old_n - has / new_n > COLLAPSE).any():
        return False
    slices = ({s: n for s, n in seen.items() if name in s.split(JOIN)} for name in by_slice(seen))
    return any(
        (change(history, part).value or 0) < -COLLAPSE and tail(shared(history, part)).z < -SUDDEN
        for part in (seen, *slices)
    )


ANCHORS = ChangeDetector(_anchor_tails, wobbles=False, sudden=4.2)
PRODUCTION = ChangeDetector(
    lambda history, seen: {DOWN: tail(shared(history, seen))}, collapsed=_collapsed
)
TRAFFIC = ChangeDetector(_mix_tails)


@dataclass(frozen=True, slots=True)
class PeriodCounts:
    """One judge's passes in one period, among the verdicts that it gave."""

    name: str
    anchors: Tally
    sample: Tally
    version: str = ""  # of the judge
    approved: bool = True  # whether that version is the lock's
    late: bool = False  # a later period came first, so this one cannot end an alarm


@dataclass(frozen=True, slots=True)
class Rescored:
    """An earlier output, and whether it passed then and passes now."""

    period: str
    stratum: str
    then: bool | None
    now: bool


Rescore = Callable[[Sequence[str]], Sequence[Rescored]]  # outputs of these periods, newest last


@dataclass(frozen=True, slots=True)
class Bridge:
    """How the judge's verdicts changed when it scored earlier outputs again."""

    period: str
    rescored: int
    paired: int  # of those, the ones that the locked judge had scored too
    now_pass: int  # that failed then
    now_fail: int

    @property
    def moved(self) -> bool:
        """Whether the verdicts changed in one direction by more than chance."""
        turned = self.now_pass + self.now_fail
        return abs(self.now_pass - self.now_fail) > JUDGE_ERRORS * math.sqrt(turned)


@dataclass(frozen=True, slots=True)
class JudgeState:
    """What is carried from one period to the next for one judge."""

    anchors: DetectorState = field(default_factory=DetectorState)
    production: DetectorState = field(default_factory=DetectorState)
    lock: str = ""
    locked_from: str = ""  # the first period under it, unless no lock came before
    version: str = ""
    approved: bool = True
    judge_since: str | None = None  # set while the judge is known to have moved
    comparable_from: str = ""  # verdicts on earlier periods came from another judge
    bridge: Bridge | None = None  # the last one
    shares: dict[str, DetectorState] = field(default_factory=dict)  # see shares.py

    @property
    def system_since(self) -> str | None:
        return self.production.since

    @property
    def cause(self) -> Cause:
        if self.judge_since:
            return "both" if self.system_since else "judge"
        return "system" if self.system_since else "noise"

    @property
    def plainly_moved(self) -> bool:
        """Whether it takes no bridge to see that the judge is not the locked one."""
        return bool(self.anchors.alarm) or not self.approved

    def under(self, lock: str, anchors: Tally, period: str) -> "JudgeState":
        """The state under this lock. A new one approves the judge, but does not excuse a drop."""
        if lock == self.lock:
            return self
        start = period if self.judge_since else self.comparable_from
        first = period if self.lock else ""
        return JudgeState(
            anchors=DetectorState(anchors),
            production=self.production,
            lock=lock,
            locked_from=first,
            version=self.version,
            comparable_from=start,
            shares=self.shares,
        )


def update_judge(was: JudgeState, seen: PeriodCounts, rescore: Rescore) -> JudgeState:
    """Add one period to a judge's state. Where a change needs explaining, call `rescore`."""
    sample = thinned(seen.sample, PERIOD_WORTH)
    now = replace(
        was,
        anchors=ANCHORS.look(was.anchors, seen.name, seen.anchors),
        production=PRODUCTION.look(was.production, seen.name, sample, may_recover=not seen.late),
        version=seen.version,
        approved=seen.approved,
    )
    replaced = was.version not in ("", seen.version)
    turned = replaced or now.plainly_moved != was.plainly_moved
    dropped = bool(now.system_since and not was.system_since)
    known_by_bridge_alone = was.judge_since and not now.plainly_moved
    if not (turned or dropped or known_by_bridge_alone):
        return now

    onsets = was.judge_since, now.anchors.since, now.system_since
    before = min([seen.name, *filter(None, onsets)])
    rescored = rescore([period for period in now.production.periods if period < before])
    now = _decide_judge_change(was, now, seen, rescored, newly_approved=replaced and seen.approved)
    if turned or bool(now.judge_since) != bool(was.judge_since) or (dropped and now.judge_since):
        now = replace(now, production=_rebase(was, now, seen.name, sample, rescored, turned))
    return now


def update_mix(
    stream: DetectorState, period: str, strata: Counter[str], late: bool = False
) -> DetectorState:
    """Add one period's count of outputs in each stratum to the traffic's detector."""
    seen = thinned({stratum: (0, n) for stratum, n in strata.items()}, MIX_WORTH)
    return TRAFFIC.look(stream, period, seen, may_recover=not late)


def unsteady(anchors: DetectorState, at_lock: Tally, today: Tally, max_flip: float) -> bool:
    """Whether the anchors differ from the lock by far more than its own repeats did.

    The detector has little to go by just after a lock, and would come to take this for normal.
    """
    passes, n = np.array(list(at_lock.values())).reshape(-1, 2).T
    among_repeats = (2 * passes * (n - passes)).sum() / max(1, (n * (n - 1)).sum())
    limit = 2 * among_repeats + max_flip
    unlike, of = _unlike(at_lock, today)
    since_lock = _unlike(at_lock, pooled([anchors.history], without=[at_lock]))
    return bool(unlike > limit * of and lower_bound(*since_lock) > limit)


def worst_cause(causes: Sequence[Cause]) -> Cause:
    """The one cause that stands for several."""
    if {"system", "judge"} <= set(causes):
        return "both"
    order: list[Cause] = ["both", "judge", "system", "traffic", "undetermined", "noise"]
    return min(causes, key=order.index)


def _unlike(at_lock: Tally, seen: Tally) -> tuple[float, int]:
    """How many of the verdicts `seen` would differ from one of the lock's, and of how many."""
    had, old_n, has, new_n = shared(at_lock, seen)
    return float((has * (1 - had / old_n) + (new_n - has) * had / old_n).sum()), int(new_n.sum())


def _decide_judge_change(
    was: JudgeState,
    now: JudgeState,
    seen: PeriodCounts,
    rescored: Sequence[Rescored],
    newly_approved: bool,
) -> JudgeState:
    """Whether the judge has moved, given its verdicts on outputs that it has scored before."""
    start = seen.name if newly_approved else was.comparable_from
    pairs = Counter((r.then, r.now) for r in rescored if r.period >= start and r.then is not None)
    bridge = Bridge(seen.name, len(rescored), pairs.total(), pairs[False, True], pairs[True, False])
    unrefuted = was.judge_since and not was.plainly_moved and not bridge.paired
    if now.anchors.alarm:
        since = was.judge_since or now.anchors.alarm.since
    elif not now.approved:
        since = was.judge_since or seen.name
    elif bridge.moved or unrefuted:
        since = was.judge_since or now.system_since or seen.name
    else:
        since, start = None, seen.name if was.judge_since else start
    return replace(now, judge_since=since, comparable_from=start, bridge=bridge)


def _rebase(
    was: JudgeState,
    now: JudgeState,
    period: str,
    sample: Tally,
    rescored: Sequence[Rescored],
    turned: bool,
) -> DetectorState:
    """Production measured against what the current judge makes of the earlier outputs."""
    history, stream = tally((r.stratum, r.now) for r in rescored), now.production
    if was.production.alarm and stream.alarm:
        return stream.against(history or stream.history, replace(stream.alarm, tally=sample))
    if not history and not turned:
        return stream
    since, new = period, sample
    if stream.alarm and now.judge_since and now.judge_since <= stream.alarm.since:
        since, new = stream.alarm.since, thinned(stream.alarm.tally, PERIOD_WORTH)
    # The wobble is the one from before the change, whose own step would inflate it.
    calm = replace(was.production, periods=tuple(p for p in stream.periods if p < since))
    fall = -tail(shared(history, new)).z / calm.wobble(DOWN)
    if now.judge_since and fall > SYSTEM_ERRORS:
        each_period = fall * math.sqrt(totals(sample)[1] / totals(new)[1])
        return calm.against(history, Alarm(DOWN, since, new, each_period))
    return PRODUCTION.look(calm.against(history), period, sample)
