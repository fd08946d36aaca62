"""Shares, with exact intervals (Clopper and Pearson, 1934), which hold when no event is seen."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from kijun.stats.estimate import Rate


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
    _, cluster, sizes = np.unique(np.asarray(clusters), return_inverse=True, return_counts=True)
    n, groups = len(happened), len(sizes)
    if groups == n:
        return 1.0
    share = happened.mean()
    if groups == 1 or share in (0, 1):
        return float(sizes @ sizes / n)
    residuals = np.bincount(cluster, happened - share)
    variance = groups / (groups - 1) * (residuals @ residuals) / n**2
    few_clusters = (special.stdtrit(groups - 1, 0.975) / special.stdtrit(n - 1, 0.975)) ** 2
    return float(max(1, variance / (share * (1 - share) / n) * few_clusters))
