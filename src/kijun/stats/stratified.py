"""A share from a few random labels, sharpened by a judge's verdicts on everything.

The verdicts only sort outputs into strata, so a poor judge widens the interval and biases nothing.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from kijun.stats.estimate import Estimate

LABELS_A_BAND = 20
MOST_BANDS = 5


def stratified_share(strata: ArrayLike, labels: ArrayLike, design_effect: float = 1) -> Estimate:
    """`strata` has an entry for every output. `labels` is 1 or 0 where drawn, and NaN elsewhere.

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
    variance = weights**2 @ (shares * (1 - shares) / (n + 2 * prior + 1))
    variance += weights @ (shares - mean) ** 2 / sizes.sum()
    worth = (mean * (1 - mean) / variance - 1) / design_effect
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
