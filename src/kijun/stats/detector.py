"""A change detector that may be looked at every period: a Shiryaev-Roberts e-detector.

Each period gives each statistic an e-value, whose mean is 1 if nothing changed. Evidence is the
sum, over every period in which a change could have begun, of the product of the e-values since.
By Ville's inequality the chance that it ever reaches T by accident is at most 1/T for each
`HORIZON` periods. See Shin, Ramdas and Rinaldo, "E-detectors" (2024).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from scipy import special

from kijun.stats.tallies import Tail, Tally, pooled

HORIZON = 365
THRESHOLD = 150  # 50 would give 2% a year if the wobble were known, but it has to be estimated
SUDDEN = 6  # a fall of so many standard errors in one period needs no second period
SHIFT = 1.5  # the fall, in standard errors a period, that the e-values bet on
RECOVERED = math.log(100)  # the odds, for the old level against half the fall, that end an alarm
REMEMBERED = 60  # periods


@dataclass(frozen=True, slots=True)
class Statistic:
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
    period: str
    tally: Tally
    z: dict[str, float]  # each statistic's, with the wobble taken out


@dataclass(frozen=True, slots=True)
class Alarm:
    statistic: str
    since: str  # the period in which the change most likely began
    tally: Tally  # everything seen since
    fall: float  # in standard errors a period
    recovery: float = 0  # the log odds that it is over


@dataclass(frozen=True, slots=True)
class Stream:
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

    def against(self, history: Tally, alarm: Alarm | None = None) -> "Stream":
        """A fresh start from `history`, which keeps what was learned of the wobble."""
        calm = {name: replace(s, evidence=0, last=None) for name, s in self.statistics.items()}
        return Stream(history, self.periods, calm, alarm=alarm)


@dataclass(frozen=True, slots=True)
class Detector:
    """Watches each statistic that `tails` gives, of the history and a period, for a fall."""

    tails: Callable[[Tally, Tally], dict[str, Tail]]
    wobbles: bool = True
    sudden: float = SUDDEN
    collapsed: Callable[[Tally, Tally], bool] | None = None  # an alarm whatever the wobble

    def look(self, stream: Stream, period: str, seen: Tally, may_recover: bool = True) -> Stream:
        tails = self.tails(stream.history, seen) if stream.history and seen else {}
        if alarm := stream.alarm:
            tail = tails.get(alarm.statistic)
            z = tail.z / self._wobble(stream, alarm.statistic) if tail else 0
            # Half the fall is the rival, since the periods that raised an alarm overstate it.
            rival = min(3.5, alarm.fall / 2) if seen and may_recover else 0
            odds = max(0, alarm.recovery + rival * z + rival**2 / 2)
            if odds < RECOVERED:
                since = pooled([alarm.tally, seen])
                return replace(stream, alarm=replace(alarm, tally=since, recovery=odds))
            stream = stream.against(stream.history)
        now = self._weigh(stream, period, seen, tails)
        collapsed = tails and self.collapsed and self.collapsed(stream.history, seen)
        if now.evidence < THRESHOLD and not collapsed:
            return now
        return replace(_raise_alarm(now), statistics=stream.statistics)  # its step is no wobble

    def _weigh(self, stream: Stream, period: str, seen: Tally, tails: dict[str, Tail]) -> Stream:
        statistics, scores = dict(stream.statistics), {}
        for name, tail in tails.items():
            was, wobble, z = statistics.get(name, Statistic()), self._wobble(stream, name), tail.z
            evidence = (was.evidence + 1 / HORIZON / len(tails)) * e_value(tail, wobble)
            evidence += THRESHOLD * (z / wobble <= -self.sudden)
            statistics[name], scores[name] = was.after(z, evidence), z / wobble
        suspects = (*stream.suspects, Look(period, seen, scores))[-REMEMBERED:]
        if all(_fall(suspects, name) <= SHIFT / 2 for name in scores):
            suspects = suspects[-1:]
        periods = (*stream.periods, period)[-REMEMBERED:]
        return Stream(pooled([stream.history, seen]), periods, statistics, suspects)

    def _wobble(self, stream: Stream, statistic: str) -> float:
        return stream.wobble(statistic) if self.wobbles else 1


def e_value(tail: Tail, wobble: float = 1) -> float:
    """The likelihood ratio of a normal fall by `SHIFT`, averaged over the step that was seen."""
    bet = SHIFT / wobble
    # Each half of the law is computed from its own end, where small chances keep their precision.
    beyond, toward = (tail.fewer, bet) if tail.fewer <= tail.more else (tail.more, -bet)
    edges = special.ndtr(special.ndtri([beyond, min(1, beyond + tail.same)]) + toward)
    return math.exp((bet**2 - SHIFT**2) / 2) * float(edges[1] - edges[0]) / tail.same


def _raise_alarm(stream: Stream) -> Stream:
    """Date the change by maximum likelihood, and take what followed it out of the history."""
    name = max(stream.statistics, key=lambda name: stream.statistics[name].evidence)
    spells = (stream.suspects[first:] for first in range(len(stream.suspects)))
    spell = max(spells, key=lambda looks: _fall(looks, name) * math.sqrt(len(looks)))
    since = pooled(look.tally for look in spell)
    alarm = Alarm(name, spell[0].period, since, max(SHIFT, _fall(spell, name)))
    history = pooled([stream.history], without=[since])
    return Stream(history, stream.periods[: -len(spell)], stream.statistics, alarm=alarm)


def _fall(looks: tuple[Look, ...], statistic: str) -> float:
    return -sum(look.z.get(statistic, 0) for look in looks) / len(looks)
