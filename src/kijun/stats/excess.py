"""Does one part of a sample have more than its share of the events?"""

import math

import numpy as np
from scipy import special


def excess_p(count: int, n: int, all_count: int, all_n: int, design_effect: float = 1) -> float:
    """Fisher's exact test, one-sided, of `count` in `n` against the rest of `all_count` in `all_n`.

    Clustered counts shrink to what they are worth, each rounded in favour of no difference.
    """
    hits = math.floor(count / design_effect)
    misses = math.ceil((n - count) / design_effect)
    other_hits = math.ceil((all_count - count) / design_effect)
    other_misses = math.floor((all_n - n - all_count + count) / design_effect)
    moved = np.arange(-min(hits, other_misses), min(misses, other_hits) + 1)
    cells = np.array([hits + moved, misses - moved, other_hits - moved, other_misses + moved])
    log_chances = -special.gammaln(cells + 1).sum(0)
    chances = np.exp(log_chances - log_chances.max())
    return float(chances[moved >= 0].sum() / chances.sum())
