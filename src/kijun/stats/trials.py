"""Several trials of each case: how often all or any of them pass, and how their paths differ."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kijun.stats.estimate import Estimate
from kijun.stats.rates import lower_bound, upper_bound


def all_of(hits: ArrayLike, trials: ArrayLike, k: int) -> NDArray[np.float64]:
    """For each case, the chance that k of its trials, drawn without replacement, are all hits.

    With passes as hits its mean is pass^k (Yao et al., 2024). With failures, it is 1 - pass@k.
    """
    drawn = np.arange(k)[:, None]
    chances = (np.asarray(hits) - drawn).clip(0) / (np.asarray(trials) - drawn)
    return np.asarray(chances.prod(axis=0), float)


def mean_share(shares: ArrayLike) -> Estimate:
    """The mean of independent values from 0 to 1.

    Its interval is Clopper and Pearson's, at the number of yes/no observations that would be as
    precise. Unlike Student's, it stays within 0 and 1, and does not vanish when all values agree.
    """
    sample = np.asarray(shares, float)
    n = len(sample)
    if n == 0:
        return Estimate(None, None, None, 0)
    mean = float(sample.mean())
    widest = mean * (1 - mean)
    # Two imagined values at the extremes stand for the rare cases that the sample missed.
    variance = (n * float(sample.var()) + 2 * widest) / (n + 2)
    worth = n * widest / variance if variance else n
    ends = lower_bound(mean * worth, worth, 0.025), upper_bound(mean * worth, worth, 0.025)
    return Estimate(mean, *ends, n)


def distances(paths: Sequence[Sequence[int]]) -> NDArray[np.float64]:
    """Between each two paths, the edits that make one the other, as a share of the longer."""
    from rapidfuzz.distance.Levenshtein import normalized_distance
    from rapidfuzz.process import cdist

    return cdist(paths, paths, scorer=normalized_distance, dtype=np.float64)
