"""Trends, which only warn: lengths, counts of tool calls, checks' failures and observed judges.

Each is watched by the share of outputs on either side of its first period's median, so that a few
huge values raise no warning, and looking every day raises no more of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from kijun.features.monitor.analysis.drift import DOWN, PERIOD_WORTH, UP
from kijun.render.report import Part
from kijun.stats.detector import ChangeDetector, DetectorState, Tail, Tally, shared, tail, thinned
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.means import mean
from kijun.stats.rates import rate

Kind = Literal["measure", "check", "judge"]


def _tails(history: Tally, seen: Tally) -> dict[str, Tail]:
    tails: dict[str, Tail] = {}
    for side, counts in seen.items():
        share = tail(shared(history, {side: counts}))
        tails |= {f"{DOWN} {side}": share, f"{UP} {side}": share.mirrored()}
    return tails


_TRENDS = ChangeDetector(_tails)


@dataclass(frozen=True, slots=True)
class Series:
    """One period's values, an output each."""

    name: str
    kind: Kind
    values: Sequence[float]  # or bools, for a rate
    version: str = ""  # of what measured them; a new one starts the trend again


@dataclass(frozen=True, slots=True)
class TrendState:
    """What is carried from one period to the next for one trend."""

    version: str
    median: float
    total: float = 0  # of the values in periods without a warning
    n: int = 0
    stream: DetectorState = field(default_factory=DetectorState)


class Trend(Part):
    """One measure in this period, beside its usual level."""

    name: str
    kind: Kind
    usual: float | None
    now: Rate | Estimate
    moved: str | None = None  # "up" or "down"
    since: str | None = None


def update_trend(
    was: TrendState | None, period: str, seen: Series, late: bool
) -> tuple[TrendState, Trend]:
    """Add one period's values to a trend. Return its new state, and what to report."""
    values = np.asarray(seen.values)
    n, total = len(values), float(values.sum())
    fresh = TrendState(seen.version, float(np.median(values)))
    was = was if was and was.version == seen.version else fresh
    sides = {"above": values > was.median, "from": values >= was.median}
    counts = thinned({side: (int(on.sum()), n) for side, on in sides.items()}, 2 * PERIOD_WORTH)
    stream = _TRENDS.look(was.stream, period, counts, may_recover=not late)
    alarm = stream.alarm
    moved = alarm and alarm.statistic.split()[0]
    if seen.kind == "check" and moved == DOWN:  # fewer failures are simply the new normal
        return update_trend(None, period, seen, late)
    now = was if alarm else replace(was, total=was.total + total, n=was.n + n)
    return replace(now, stream=stream), Trend(
        name=seen.name,
        kind=seen.kind,
        usual=was.total / was.n if was.n else None,
        now=rate(int(total), n) if values.dtype == bool else mean(values),
        moved=moved,
        since=stream.since,
    )
