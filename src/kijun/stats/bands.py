"""The cheapest way to cut scores into fail, review and pass, and what it costs on unseen labels.

A band is two cuts: scores below the first fail, scores from the second pass, and the rest are
reviewed by a person, who is taken to get them right.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kijun.stats.clusters import Codes, Floats

FAILED, REVIEWED, PASSED = 0, 1, 2
_FOLDS = 5


@dataclass(frozen=True, slots=True)
class Prices:
    false_accept: float
    false_reject: float
    review: float

    def of(self, good: NDArray[np.bool_], decisions: Codes) -> Floats:
        table = np.array([[0, self.review, self.false_accept], [self.false_reject, self.review, 0]])
        return table[good.astype(np.intp), decisions]


def cheapest(good: NDArray[np.bool_], ranks: Codes, prices: Prices) -> tuple[int, int]:
    """The lowest rank that is not failed, and the lowest that passes."""
    # Entry i of each array is for a cut just below rank i.
    goods = np.cumsum(np.bincount(ranks + 1, good))
    everyone = np.cumsum(np.bincount(ranks + 1))
    failing_below = prices.false_reject * goods - prices.review * everyone
    passing_from = prices.review * everyone - prices.false_accept * (everyone - goods)
    high = int(np.argmin(np.minimum.accumulate(failing_below) + passing_from))
    return int(np.argmin(failing_below[: high + 1])), high


def held_out(good: NDArray[np.bool_], ranks: Codes, clusters: Codes, prices: Prices) -> Codes:
    """Each observation's decision under the band that the other folds' clusters chose."""
    fold = np.random.default_rng(0).permutation(clusters.max() + 1)[clusters] % _FOLDS
    decisions = np.empty_like(ranks)
    for number in range(_FOLDS):
        unseen = fold == number
        cuts = cheapest(good[~unseen], ranks[~unseen], prices)
        decisions[unseen] = np.searchsorted(cuts, ranks[unseen], side="right")
    return decisions
