"""Did a change of presentation move a score? Each case gives one shift, from -1 to 1."""

import numpy as np
from numpy.typing import ArrayLike

from kijun.stats.clusters import variance
from kijun.stats.estimate import Estimate
from kijun.stats.paired import Differences
from kijun.stats.scipy import special


def mean_shift(shifts: ArrayLike) -> Estimate:
    """The mean shift, with Tango's interval. A difference of two shifts may reach 2."""
    moved = np.asarray(shifts, float)
    reach = float(np.abs(moved).max(initial=1))
    return scaled(Differences(moved / reach, np.empty(0)).estimate(), reach)


def scaled(estimate: Estimate, factor: float, plus: float = 0) -> Estimate:
    """The estimate times `factor`, which is not negative, plus `plus`."""
    ends = (estimate.value, estimate.low, estimate.high)
    value, low, high = (None if end is None else end * factor + plus for end in ends)
    return Estimate(value, low, high, estimate.n)


def p_rose(shifts: ArrayLike) -> float:
    """McNemar's score test, one-sided, for cases of several scores each (Durkalski et al., 2003).

    It counts cases and never calls, so it holds even where repeats are copies of one another.
    """
    moved = np.asarray(shifts, float)
    return float(special.ndtr(-moved.sum() / np.sqrt(moved @ moved))) if moved.any() else 1.0


def stratified_gap(
    values: ArrayLike, inside: ArrayLike, strata: ArrayLike, clusters: ArrayLike
) -> tuple[Estimate, float]:
    """How far `values` are higher `inside` a group than outside it, like for like, and its p-value.

    Strata are weighted as by Mantel and Haenszel (1959). Strata and clusters are numbered from 0.
    """
    value, member = np.asarray(values, float), np.asarray(inside, float)
    stratum, cluster = np.asarray(strata, np.intp), np.asarray(clusters, np.intp)
    sizes = np.bincount(stratum)[stratum]
    member = member - np.bincount(stratum, member)[stratum] / sizes
    value = value - np.bincount(stratum, value)[stratum] / sizes
    weight = float(member @ member)
    if len(np.unique(cluster[member != 0])) < 2:
        return Estimate(None, None, None, len(value)), 1.0
    gap = float(member @ value / weight)
    # One case's worth of doubt keeps the interval open where no verdict differs.
    spread = variance(member * (value - gap * member) / weight, cluster) + 1 / weight**2
    half, z = special.ndtri(0.975) * np.sqrt(spread), gap / np.sqrt(spread)
    estimate = Estimate(gap, float(max(-1, gap - half)), float(min(1, gap + half)), len(value))
    return estimate, float(2 * special.ndtr(-abs(z)))
