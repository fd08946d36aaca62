"""Shares with exact intervals (Clopper and Pearson, 1934), plain, clustered or stratified."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kijun.stats.clusters import NO_SPREAD, Codes, Floats, cluster_size, inflation, variance
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.scipy import special

LABELS_A_BAND = 20
MOST_BANDS = 5
_MOST = 1_000_000  # observations; more would be of no practical use


def lower_bound(count: float, n: float, tail: float = 0.05) -> float:
    return float(special.betaincinv(count, n - count + 1, tail)) if count > 0 else 0.0


def upper_bound(count: float, n: float, tail: float = 0.05) -> float:
    return 1 - lower_bound(n - count, n, tail)


def rate(count: int, n: int, design_effect: float = 1) -> Rate:
    """`count` of `n`, which are worth `n / design_effect` independent observations."""
    if n == 0:
        return Rate(None, None, None, 0, 0)
    worth = count / design_effect, n / design_effect
    return Rate(count / n, lower_bound(*worth, 0.025), upper_bound(*worth, 0.025), n, count)


def clustered_rate(events: ArrayLike, clusters: ArrayLike) -> Rate:
    """The share of true `events`, where those of one cluster are not independent."""
    happened = np.asarray(events, bool)
    return rate(int(happened.sum()), len(happened), design_effect(happened, clusters))


def design_effect(events: ArrayLike, clusters: ArrayLike) -> float:
    """How many observations are worth one independent one (Korn and Graubard, 1998).

    Where all events are alike the data cannot say, so each cluster counts once.
    """
    happened = np.asarray(events, float)
    if not len(happened):
        return 1.0
    codes = np.unique(np.asarray(clusters), return_inverse=True)[1]
    return inflation(happened - happened.mean(), codes, ddof=0)  # against the binomial variance


def bounded(
    value: float, influence: Floats, clusters: Codes, floor: float, telling: float
) -> Estimate:
    """A statistic between `floor` and 1, with the exact interval of a share of equal variance.

    That interval leans away from the ends (Korn and Graubard, 1998). At an end there is no variance
    to go by, so the evidence is the `telling` observations, such as the scarcest class's.
    """
    n, span = len(clusters), 1 - floor
    value = min(1.0, max(floor, value))
    if np.bincount(clusters).max() == n:
        return Estimate(value, None, None, n)
    share, spread = (value - floor) / span, variance(influence / span, clusters)
    if spread < NO_SPREAD or share * (1 - share) < 1e-12:
        worth = telling / cluster_size(clusters)
    else:
        worth = share * (1 - share) / spread
    low, high = (bound(share * worth, worth, 0.025) for bound in (lower_bound, upper_bound))
    return Estimate(value, floor + span * low, floor + span * high, n)


def needed_with(
    errors: int, limit: float, design_effect: float = 1, tail: float = 0.05
) -> int | None:
    """The fewest observations among which this many errors are shown to be within `limit`."""
    return _fewest(lambda _: errors, limit, design_effect, tail)


def needed_at(
    error_rate: float, limit: float, design_effect: float = 1, tail: float = 0.05
) -> int | None:
    """The same, where errors go on coming at this rate. None if no practical number would do."""
    return _fewest(lambda n: error_rate * n, limit, design_effect, tail)


def _fewest(
    errors: Callable[[int], float], limit: float, design_effect: float, tail: float
) -> int | None:
    def enough(n: int) -> bool:
        return n > 0 and upper_bound(errors(n) / design_effect, n / design_effect, tail) <= limit

    fewest = bisect_left(range(_MOST), True, key=enough)
    return fewest if fewest < _MOST else None


def stratified_share(strata: ArrayLike, labels: ArrayLike, design_effect: float = 1) -> Estimate:
    """The share of ones among all items, from the `labels` of a sample of them.

    `strata` has an entry for every item. `labels` is 1 or 0 where drawn, and NaN elsewhere. Poor
    strata widen the interval, and bias nothing.

    Each stratum's share has a beta posterior. The interval is that of the beta law with the mean
    and variance of their weighted sum.
    """
    _, stratum, sizes = np.unique(np.asarray(strata), return_inverse=True, return_counts=True)
    given = np.asarray(labels, float)
    drawn = ~np.isnan(given)
    if not drawn.any():
        return Estimate(None, None, None, 0)
    weights = sizes / sizes.sum()
    n = np.bincount(stratum, drawn)
    events = np.bincount(stratum, np.nan_to_num(given))
    prior = min(0.5, 1 / len(sizes))  # many strata must not pull harder toward a half than two do
    shares = (events + prior) / (n + 2 * prior)
    mean = weights @ shares
    spread = weights**2 @ (shares * (1 - shares) / (n + 2 * prior + 1))
    spread += weights @ (shares - mean) ** 2 / sizes.sum()
    worth = (mean * (1 - mean) / spread - 1) / design_effect
    low, high = special.betaincinv(mean * worth, (1 - mean) * worth, [0.025, 0.975])
    # Labels that are all alike cannot rule out that every output is like them.
    low, high = low if events.any() else 0, high if (events < n).any() else 1
    return Estimate(float(mean), float(low), float(high), int(drawn.sum()))


def bands(values: ArrayLike, labels: int) -> NDArray[np.intp]:
    """Strata from a judge's grades or scores: as many as the labels can fill, and -1 for NaN."""
    scores = np.asarray(values, float)
    known = ~np.isnan(scores)
    count = int(np.clip(labels // LABELS_A_BAND, 2, MOST_BANDS))
    cuts = np.unique(scores[known])
    if len(cuts) > count:
        cuts = np.quantile(scores[known], np.arange(1, count) / count)
    # A score that many outputs share lies on a cut. Those above it go in the next band.
    return np.where(known, np.searchsorted(cuts, scores), -1)
