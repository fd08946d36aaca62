"""A change detector that may be looked at every period: a Shiryaev-Roberts e-detector on counts.

If nothing changed, each stratum's events are spread at random over its old and new observations.
The new events then follow a convolution of hypergeometric laws, and no baseline is estimated.

Each period gives each statistic an e-value, whose mean is 1 if nothing changed. Evidence is the
sum, over every period in which a change could have begun, of the product of the e-values since.
By Ville's inequality the chance that it ever reaches T by accident is at most 1/T for each
`HORIZON` periods. See Shin, Ramdas and Rinaldo, "E-detectors" (2024).
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kijun.stats.estimate import Estimate
from kijun.stats.scipy import special

Tally = dict[str, tuple[int, int]]  # for each stratum, events and observations
Counts = NDArray[np.int64]

HORIZON = 365
THRESHOLD = 150  # 50 would give 2% a year if the wobble were known, but it has to be estimated
SUDDEN = 6  # a fall of so many standard errors in one period needs no second period
SHIFT = 1.5  # the fall, in standard errors a period, that the e-values bet on
RECOVERED = math.log(100)  # the odds, for the old level against half the fall, that end an alarm
REMEMBERED = 60  # periods
_TINY = 1e-300


@dataclass(frozen=True, slots=True)
class Tail:
    """The chances of fewer events than were seen, of as many, and of more."""

    fewer: float
    same: float
    more: float

    def mirrored(self) -> Self:
        return type(self)(self.more, self.same, self.fewer)

    @property
    def z(self) -> float:
        """The mid-p value as a normal score: negative where the events are few."""
        if self.fewer > self.more:
            return -self.mirrored().z
        return float(special.ndtri(self.fewer + self.same / 2))


def pooled(tallies: Iterable[Tally], without: Iterable[Tally] = ()) -> Tally:
    """The sum of `tallies`, less those in `without`."""
    total: Tally = {}
    for sign, group in ((1, tallies), (-1, without)):
        for tally in group:
            for stratum, (events, n) in tally.items():
                had, of = total.get(stratum, (0, 0))
                total[stratum] = had + sign * events, of + sign * n
    return {stratum: counts for stratum, counts in total.items() if counts[1]}


def tally(observations: Iterable[tuple[str, bool]]) -> Tally:
    return pooled({stratum: (int(event), 1)} for stratum, event in observations)


def totals(counts: Tally) -> tuple[int, int]:
    return sum(events for events, _ in counts.values()), sum(n for _, n in counts.values())


def thinned(counts: Tally, most: int) -> Tally:
    """The same shares in at most `most` observations."""
    if totals(counts)[1] <= most:
        return counts
    events, n = np.array(list(counts.values())).T
    kept = _rounded(n * most / n.sum())
    kept_events = _rounded(events * kept / n).clip(0, kept)
    return {s: (int(k), int(m)) for s, k, m in zip(counts, kept_events, kept, strict=True) if m}


def shared(old: Tally, new: Tally) -> Counts:
    """Four rows over the strata that both hold: old events, old n, new events, new n."""
    rows = [(*old[stratum], *counts) for stratum, counts in new.items() if stratum in old]
    return np.array(rows, np.int64).reshape(-1, 4).T


def tail(counts: Counts) -> Tail:
    """Where the new events lie in their law, given the four rows of `shared`."""
    events, n = counts[0] + counts[2], counts[1] + counts[3]
    mixed = (events > 0) & (events < n)  # the other strata leave nothing to chance
    events, n, drawn = events[mixed, None], n[mixed, None], counts[3, mixed, None]
    x = np.arange(drawn.max(initial=0) + 1)
    laws = np.exp(_ways(events, x) + _ways(n - events, drawn - x) - _ways(n, drawn))
    trimmed = (law[: m + 1] for law, m in zip(laws, drawn[:, 0].tolist(), strict=True))
    law = reduce(np.convolve, trimmed, np.ones(1))
    seen = counts[2, mixed].sum()
    return Tail(float(law[:seen].sum()), max(float(law[seen]), _TINY), float(law[seen + 1 :].sum()))


def change(old: Tally, new: Tally, wobble: float = 1) -> Estimate:
    """The new share less the old, within strata (Mantel and Haenszel), so that the mix is no part.

    The error is `wobble` times that of sampling. Two events and two non-events are added on each
    side, so that it does not vanish where every observation is alike.
    """
    old_events, old_n, new_events, new_n = shared(old, new)
    if not len(new_n):
        return Estimate(None, None, None, 0)
    weights = old_n * new_n / (old_n + new_n)
    weights /= weights.sum()
    value = float(weights @ (new_events / new_n - old_events / old_n))
    variance = 0.0
    for events, n in ((old_events, old_n), (new_events, new_n)):
        share = (events + 2 * weights) / (n + 4 * weights)
        variance += weights**2 @ (share * (1 - share) / n)
    half = 1.96 * wobble * float(np.sqrt(variance))
    return Estimate(value, max(-1, value - half), min(1, value + half), int(new_n.sum()))


def _ways(n: Counts, k: Counts) -> NDArray[np.float64]:
    """The log of n choose k, which is minus infinity for a k outside 0 to n."""
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _rounded(parts: NDArray[np.float64]) -> Counts:
    """Whole numbers with the same sum."""
    return np.diff(np.round(np.cumsum(parts)), prepend=0).astype(np.int64)


@dataclass(frozen=True, slots=True)
class Statistic:
    """The evidence that one statistic has gathered, and how much it varies between periods."""

    evidence: float = 0
    last: float | None = None  # the last period's z
    jumps: float = 4.5  # half the squared steps in z, starting from a guess worth three steps
    steps: int = 3

    @property
    def wobble(self) -> float:
        """How much more z varies from day to day than sampling explains.

        It errs high while few steps are known, since that is when most false alarms would come.
        """
        return math.sqrt(max(1, self.jumps / self.steps * (1 + 1 / self.steps)))

    def after(self, z: float, evidence: float) -> "Statistic":
        if self.last is None:
            return Statistic(evidence, z, self.jumps, self.steps)
        most = max(9, 7 * self.wobble**2)  # a real change must not pass for wobble
        jump = min(most, (z - self.last) ** 2 / 2)
        return Statistic(evidence, z, self.jumps + jump, self.steps + 1)


@dataclass(frozen=True, slots=True)
class Look:
    """What was seen in one period."""

    period: str
    tally: Tally
    z: dict[str, float]  # each statistic's, with the wobble taken out


@dataclass(frozen=True, slots=True)
class Alarm:
    """A fall that has been detected, and has not yet ended."""

    statistic: str
    since: str  # the period in which the change most likely began
    tally: Tally  # everything seen since
    fall: float  # in standard errors a period
    recovery: float = 0  # the log odds that it is over


@dataclass(frozen=True, slots=True)
class DetectorState:
    """All that a detector carries from one period to the next. It does not grow with time."""

    history: Tally = field(default_factory=dict)  # while an alarm stands, what came before it
    periods: tuple[str, ...] = ()  # the newest of those in the history
    statistics: dict[str, Statistic] = field(default_factory=dict)
    suspects: tuple[Look, ...] = ()  # the periods in which a change may already have begun
    alarm: Alarm | None = None

    @property
    def evidence(self) -> float:
        return sum(statistic.evidence for statistic in self.statistics.values())

    @property
    def since(self) -> str | None:
        return self.alarm.since if self.alarm else None

    def wobble(self, statistic: str) -> float:
        return self.statistics.get(statistic, Statistic()).wobble

    def against(self, history: Tally, alarm: Alarm | None = None) -> "DetectorState":
        """A fresh start from `history`, which keeps what was learned of the wobble."""
        calm = {name: replace(s, evidence=0, last=None) for name, s in self.statistics.items()}
        return DetectorState(history, self.periods, calm, alarm=alarm)


@dataclass(frozen=True, slots=True)
class ChangeDetector:
    """Watches each statistic that `tails` gives, of the history and a period, for a fall."""

    tails: Callable[[Tally, Tally], dict[str, Tail]]
    wobbles: bool = True
    sudden: float = SUDDEN
    collapsed: Callable[[Tally, Tally], bool] | None = None  # an alarm whatever the wobble

    def look(
        self, state: DetectorState, period: str, seen: Tally, may_recover: bool = True
    ) -> DetectorState:
        """The state after one more period, which may raise an alarm or end one."""
        tails = self.tails(state.history, seen) if state.history and seen else {}
        if alarm := state.alarm:
            tail = tails.get(alarm.statistic)
            z = tail.z / self._wobble(state, alarm.statistic) if tail else 0
            # Half the fall is the rival, since the periods that raised an alarm overstate it.
            rival = min(3.5, alarm.fall / 2) if seen and may_recover else 0
            odds = max(0, alarm.recovery + rival * z + rival**2 / 2)
            if odds < RECOVERED:
                since = pooled([alarm.tally, seen])
                return replace(state, alarm=replace(alarm, tally=since, recovery=odds))
            state = state.against(state.history)
        now = self._add_evidence(state, period, seen, tails)
        collapsed = tails and self.collapsed and self.collapsed(state.history, seen)
        if now.evidence < THRESHOLD and not collapsed:
            return now
        return replace(_raise_alarm(now), statistics=state.statistics)  # its step is no wobble

    def _add_evidence(
        self, state: DetectorState, period: str, seen: Tally, tails: dict[str, Tail]
    ) -> DetectorState:
        statistics, scores = dict(state.statistics), {}
        for name, tail in tails.items():
            was, wobble, z = statistics.get(name, Statistic()), self._wobble(state, name), tail.z
            evidence = (was.evidence + 1 / HORIZON / len(tails)) * e_value(tail, wobble)
            evidence += THRESHOLD * (z / wobble <= -self.sudden)
            statistics[name], scores[name] = was.after(z, evidence), z / wobble
        suspects = (*state.suspects, Look(period, seen, scores))[-REMEMBERED:]
        if all(_fall(suspects, name) <= SHIFT / 2 for name in scores):
            suspects = suspects[-1:]
        periods = (*state.periods, period)[-REMEMBERED:]
        return DetectorState(pooled([state.history, seen]), periods, statistics, suspects)

    def _wobble(self, state: DetectorState, statistic: str) -> float:
        return state.wobble(statistic) if self.wobbles else 1


def e_value(tail: Tail, wobble: float = 1) -> float:
    """The likelihood ratio of a normal fall by `SHIFT`, averaged over the step that was seen."""
    bet = SHIFT / wobble
    # Each half of the law is computed from its own end, where small chances keep their precision.
    beyond, toward = (tail.fewer, bet) if tail.fewer <= tail.more else (tail.more, -bet)
    edges = special.ndtr(special.ndtri([beyond, min(1, beyond + tail.same)]) + toward)
    return math.exp((bet**2 - SHIFT**2) / 2) * float(edges[1] - edges[0]) / tail.same


def _raise_alarm(state: DetectorState) -> DetectorState:
    """Date the change by maximum likelihood, and take what followed it out of the history."""
    name = max(state.statistics, key=lambda name: state.statistics[name].evidence)
    spells = (state.suspects[first:] for first in range(len(state.suspects)))
    spell = max(spells, key=lambda looks: _fall(looks, name) * math.sqrt(len(looks)))
    since = pooled(look.tally for look in spell)
    alarm = Alarm(name, spell[0].period, since, max(SHIFT, _fall(spell, name)))
    history = pooled([state.history], without=[since])
    return DetectorState(history, state.periods[: -len(spell)], state.statistics, alarm=alarm)


def _fall(looks: tuple[Look, ...], statistic: str) -> float:
    return -sum(look.z.get(statistic, 0) for look in looks) / len(looks)
