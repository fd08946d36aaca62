"""Exact tests, and the correction for running many."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special


def sign_test(these: int, those: int) -> float:
    """The one-sided chance of at least `these` of a fair coin's throws: McNemar's exact test."""
    return float(special.bdtrc(these - 1, these + those, 0.5)) if these else 1.0


def two_sided_sign_test(these: int, those: int) -> float:
    return min(1.0, 2 * sign_test(max(these, those), min(these, those)))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """P-values adjusted so that the chance of any false alarm is the level (Holm, 1979)."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)
