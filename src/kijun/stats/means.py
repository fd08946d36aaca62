"""Means of independent values. Average within a case first: its repeats are not independent."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from kijun.stats.estimate import Estimate


def standard_error(values: ArrayLike) -> float:
    sample = np.asarray(values, float)
    return float(sample.std(ddof=1) / np.sqrt(len(sample)))


def mean(values: ArrayLike) -> Estimate:
    """With Student's t interval."""
    sample = np.asarray(values, float)
    n = len(sample)
    if n < 2:
        return Estimate(float(sample[0]) if n else None, None, None, n)
    value, half = (
        float(sample.mean()),
        float(special.stdtrit(n - 1, 0.975)) * standard_error(sample),
    )
    return Estimate(value, value - half, value + half, n)
