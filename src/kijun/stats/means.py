"""Means of independent values, and whether one has moved between two runs.

Runs that mostly share their cases are compared case by case. Others are independent samples.
"""

import numpy as np
from numpy.typing import ArrayLike

from kijun.stats.clusters import Floats
from kijun.stats.estimate import Estimate
from kijun.stats.scipy import special
from kijun.stats.significance import sign_test


def standard_error(values: ArrayLike) -> float:
    sample = np.asarray(values, float)
    return float(sample.std(ddof=1) / np.sqrt(len(sample)))


def mean(values: ArrayLike) -> Estimate:
    """The mean, with Student's t interval."""
    sample = np.asarray(values, float)
    n = len(sample)
    if n < 2:
        return Estimate(float(sample[0]) if n else None, None, None, n)
    value = float(sample.mean())
    half = float(special.stdtrit(n - 1, 0.975)) * standard_error(sample)
    return Estimate(value, value - half, value + half, n)


def shift(old: Floats, new: Floats) -> tuple[Estimate, float]:
    """The change in the mean, and the two-sided chance of one so large where nothing moved."""
    if (changes := _paired(old, new)) is not None:
        # The normal form of the sign-flip test, which holds when all changes are alike too.
        spread = np.sqrt(changes @ changes)
        return mean(changes), float(2 * special.ndtr(-abs(changes.sum()) / spread)) if spread else 1
    old, new = old[~np.isnan(old)], new[~np.isnan(new)]
    n, fewest = len(old) + len(new), min(len(old), len(new))
    if fewest < 2:
        return Estimate(None, None, None, n), 1
    # Welch's error is too small where the smaller sample has missed the long tail.
    welch = old.var(ddof=1) / len(old) + new.var(ddof=1) / len(new)
    pooled = np.concatenate([old, new]).var(ddof=1) * (1 / len(old) + 1 / len(new))
    change, error = float(new.mean() - old.mean()), float(np.sqrt(max(welch, pooled)))
    half = float(special.stdtrit(fewest - 1, 0.975)) * error
    p = float(2 * special.stdtr(fewest - 1, -abs(change) / error)) if error else 1
    return Estimate(change, change - half, change + half, n), p


def rise(old: Floats, new: Floats) -> float:
    """For shares of failures: the exact one-sided chance of such a rise where nothing moved."""
    if (changes := _paired(old, new)) is not None:
        return sign_test(int((changes > 0).sum()), int((changes < 0).sum()))
    old, new = old[~np.isnan(old)], new[~np.isnan(new)]
    before, after = int(np.ceil(old.sum())), int(new.sum())
    if not after or not len(old):
        return 1
    return float(special.bdtrc(after - 1, before + after, len(new) / (len(old) + len(new))))


def _paired(old: Floats, new: Floats) -> Floats | None:
    changes = (new - old)[~np.isnan(new - old)]
    return changes if len(changes) > 0.8 * np.count_nonzero(~np.isnan(new)) else None
