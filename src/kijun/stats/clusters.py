"""Intervals for statistics of observations that come in clusters, such as the outputs of one case.

An observation's influence is how far it pulls a statistic: to first order, the statistic's error is
the sum of the influences. Summing within each cluster first gives a variance that allows any
dependence inside it (Liang and Zeger, 1986). Clusters are given as small non-negative integers.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from kijun.stats.estimate import Estimate
from kijun.stats.rates import lower_bound, upper_bound

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

_NO_SPREAD = 1e-20  # a sum of squared influences that is only rounding error


def as_codes(clusters: ArrayLike | None, n: int) -> Codes:
    """Without `clusters`, each observation is its own."""
    return np.arange(n) if clusters is None else np.asarray(clusters, np.intp)


def variance(influence: Floats, clusters: Codes) -> float:
    """Widened as Student's t would, since few clusters measure it poorly. Needs two clusters."""
    groups = np.count_nonzero(np.bincount(clusters))
    totals = np.bincount(clusters, influence)
    few_clusters = (special.stdtrit(groups - 1, 0.975) / special.ndtri(0.975)) ** 2
    return float(np.square(totals).sum() * groups / (groups - 1) * few_clusters)


def inflation(influence: Floats, clusters: Codes) -> float:
    """How many observations are worth one independent one, for this statistic."""
    sizes = np.bincount(clusters)
    if sizes.max() == 1:
        return 1.0
    if sizes.max() == len(clusters) or np.square(influence).sum() < _NO_SPREAD:
        return _cluster_size(clusters)  # the data cannot say, so each cluster counts once
    return max(1.0, variance(influence, clusters) / variance(influence, np.arange(len(clusters))))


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
    if spread < _NO_SPREAD or share * (1 - share) < 1e-12:
        worth = telling / _cluster_size(clusters)
    else:
        worth = share * (1 - share) / spread
    low, high = (bound(share * worth, worth, 0.025) for bound in (lower_bound, upper_bound))
    return Estimate(value, floor + span * low, floor + span * high, n)


def _cluster_size(clusters: Codes) -> float:
    """The size of the cluster that a typical observation is in."""
    return float(np.square(np.bincount(clusters)).sum() / len(clusters))
