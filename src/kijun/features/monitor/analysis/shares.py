"""The shares of production that a pass rate leaves out, or wrongly counts as fine.

The pass rate is of the outputs that got a verdict, and a judge may pass a degenerate answer. So
these shares each go through the pass rate's own detector, within the same strata.
"""

from collections.abc import Collection, Mapping

import polars as pl

from kijun.features.monitor.analysis.drift import DOWN, PERIOD_WORTH
from kijun.render.report import Part
from kijun.stats.detector import (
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
from kijun.stats.estimate import Rate
from kijun.stats.rates import rate

WATCHED = ("degenerate", "review", "unanswered")
DOUBTFUL = "doubtful"  # without a verdict, or passed though degenerate; it raises no alarm

# Such outputs come in bursts. To keep false alarms rare, a period is tested against a little more
# than the usual share, and never against less than a floor.
_LEEWAY, _FLOOR = 1.3, 0.01


def _tails(history: Tally, seen: Tally) -> dict[str, Tail]:
    counts = shared(history, seen)
    counts[0] = (_LEEWAY * counts[0]).clip(_FLOOR * counts[1], counts[1]).round()
    return {DOWN: tail(counts).mirrored()}


def follow_share(
    stream: DetectorState, period: str, seen: Tally, late: bool = False
) -> DetectorState:
    """Add one period to one share's detector."""
    # Where there used to be next to none, the first periods of a rise would soon pass for usual.
    calm = pooled([stream.history], without=[look.tally for look in stream.suspects])
    events, n = totals(calm)
    usual = calm if events < _FLOOR * n else stream.history
    detector = ChangeDetector(lambda _, now: _tails(usual, now))
    return detector.look(stream, period, thinned(seen, PERIOD_WORTH), may_recover=not late)


class WatchedShare(Part):
    """A share of the outputs, such as the degenerate ones, usually and in this period."""

    usual: Rate
    now: Rate
    rise: float  # within slices
    since: str | None = None  # set while an alarm stands


def count_shares(
    verdicts: pl.DataFrame, degenerate: Collection[int], strata: Mapping[int, str]
) -> dict[str, Tally]:
    """Count each share by stratum, from one judge's outcomes and the degenerate outputs' keys."""
    broken, silent = pl.col("output").is_in(list(degenerate)), pl.col("unanswered").is_not_null()
    flags = verdicts.select(
        degenerate=broken,
        review=pl.col("unsure") & ~silent,
        unanswered=silent,
        doubtful=(pl.col("passed") & broken) | pl.col("passed").is_null(),
    )
    names = [strata[key] for key in verdicts["output"]]
    return {kind: tally(zip(names, flags[kind], strict=True)) for kind in flags.columns}


def update_shares(
    was: Mapping[str, DetectorState], period: str, seen: Mapping[str, Tally], late: bool
) -> dict[str, DetectorState]:
    """Add one period to every share's detector."""
    now = {
        kind: follow_share(was.get(kind, DetectorState()), period, seen[kind], late)
        for kind in WATCHED
    }
    doubtful = was.get(DOUBTFUL, DetectorState())
    if not any(stream.alarm for stream in now.values()):  # an alarm's periods are not the usual
        doubtful = DetectorState(pooled([doubtful.history, thinned(seen[DOUBTFUL], PERIOD_WORTH)]))
    return now | {DOUBTFUL: doubtful}


def shares_of(
    was: Mapping[str, DetectorState], now: Mapping[str, DetectorState], seen: Mapping[str, Tally]
) -> dict[str, WatchedShare]:
    """Each share in this period, beside its usual level."""
    shares = {}
    for kind, counts in seen.items():
        stream = now.get(kind, DetectorState())
        before = stream.history if stream.alarm else was.get(kind, DetectorState()).history
        today, rise = rate(*totals(counts)), change(before, counts).value
        shares[kind] = WatchedShare(
            usual=rate(*totals(before)),
            now=today,
            rise=(today.value or 0) if rise is None else rise,
            since=stream.since,
        )
    return shares
