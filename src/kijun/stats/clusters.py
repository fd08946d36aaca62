"""The variance of a statistic whose observations come in clusters, such as one case's outputs.

An observation's influence is how far it pulls a statistic: to first order, the statistic's error is
the sum of the influences. Summing within each cluster first gives a variance that allows any
dependence inside it (Liang and Zeger, 1986). Clusters are given as small non-negative integers.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kijun.stats.scipy import special

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

NO_SPREAD = 1e-20  # a sum of squared influences that is only rounding error


def as_codes(clusters: ArrayLike | None, n: int) -> Codes:
    """Each observation's cluster. Without `clusters`, each is its own."""
    return np.arange(n) if clusters is None else np.asarray(clusters, np.intp)


def variance(influence: Floats, clusters: Codes) -> float:
    """A statistic's variance, widened as by Student's t where clusters are few. Needs two."""
    groups = np.count_nonzero(np.bincount(clusters))
    totals = np.bincount(clusters, influence)
    few_clusters = (special.stdtrit(groups - 1, 0.975) / special.ndtri(0.975)) ** 2
    return float(np.square(totals).sum() * groups / (groups - 1) * few_clusters)


def inflation(influence: Floats, clusters: Codes, ddof: int = 1) -> float:
    """How many observations are worth one independent one, for this statistic.

    `ddof` is that of the variance which independent observations would have.
    """
    sizes = np.bincount(clusters)
    if sizes.max() == 1:
        return 1.0
    if sizes.max() == len(clusters) or np.square(influence).sum() < NO_SPREAD:
        return cluster_size(clusters)  # the data cannot say, so each cluster counts once
    n = len(clusters)
    independent = variance(influence, np.arange(n)) * (n - 1) / (n - ddof)
    return max(1.0, variance(influence, clusters) / independent)


def cluster_size(clusters: Codes) -> float:
    """The size of the cluster that a typical observation is in."""
    return float(np.square(np.bincount(clusters)).sum() / len(clusters))
