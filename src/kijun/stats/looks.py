"""Testing a sample while it grows.

A test repeated after every new case would sooner or later succeed by chance. So the sample is
tested only at sizes fixed in advance, called looks, and their levels add up to less than 5%.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from kijun.stats.paired import Floats, score


def looks(planned: int, total: int) -> dict[int, float]:
    """The one-sided level at each size, for a sample of `planned` that may grow to `total`."""
    levels = {math.ceil(planned / 4): 0.005, math.ceil(planned / 2): 0.01, planned: 0.025}
    size, level = planned, 0.01
    while 0 < size < total:
        size, level = min(2 * size, total), level / 2
        levels[size] = level
    return levels


def shown_above(values: Floats, counts: ArrayLike, bound: float, level: float) -> NDArray[np.bool_]:
    """Whether the mean of each sample is shown to be above `bound`, by Tango's score test.

    A sample is `counts[..., k]` cases at each of `values[k]`, which may reach past 1.
    """
    held = np.asarray(counts, float)
    reach = float(np.abs(values[held.reshape(-1, len(values)).any(0)]).max(initial=1))
    if abs(bound) >= reach:
        return np.full(held.shape[:-1], bound < 0)
    scaled = np.clip(values / reach, -1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # every case may lie on the bound
        return score(scaled, held, bound / reach) > float(special.ndtri(1 - level))
