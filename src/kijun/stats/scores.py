"""How well scores put things in order, and the cheapest way to cut them into fail, review and pass.

A band is two cuts: scores below the first fail, scores from the second pass, and the rest are
reviewed by a person, who is taken to get them right.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kijun.stats.clusters import Codes, Floats, as_codes
from kijun.stats.estimate import Estimate
from kijun.stats.rates import bounded

FAILED, REVIEWED, PASSED = 0, 1, 2
_FOLDS = 5


def dense_ranks(values: ArrayLike) -> Codes:
    """0 for the lowest value, 1 for the next, and so on: what the other functions here take."""
    return np.unique(np.asarray(values, float), return_inverse=True)[1]


def auc(good: ArrayLike, ranks: Codes, clusters: ArrayLike | None = None) -> Estimate:
    """The chance that a good item outranks a bad one (DeLong, 1988; Obuchowski, 1997)."""
    is_good = np.asarray(good, bool)
    n, goods = len(is_good), int(is_good.sum())
    if goods in (0, n):
        return Estimate(None, None, None, n)
    beats, beaten = 1 - _above(ranks, ~is_good / (n - goods)), _above(ranks, is_good / goods)
    value = float(beats[is_good].mean())
    influence = np.where(is_good, (beats - value) / goods, (beaten - value) / (n - goods))
    return bounded(value, influence, as_codes(clusters, n), 0, min(goods, n - goods))


def spearman(x: Codes, y: Codes, clusters: ArrayLike | None = None) -> Estimate:
    """Spearman's rho: the correlation of the ranks."""
    n = len(x)
    if not (x.any() and y.any()):
        return Estimate(None, None, None, n)
    u, v = (0.5 - _above(ranks, np.full(n, 1 / n)) for ranks in (x, y))
    uu, vv = np.mean(u * u), np.mean(v * v)
    value = float(np.mean(u * v) / np.sqrt(uu * vv))
    # An observation pulls through its own ranks, and through those of the others that it shifts.
    joint = (u * v + _above(x, v / n) + _above(y, u / n)) / np.sqrt(uu * vv)
    spreads = (u * u + 2 * _above(x, u / n)) / uu + (v * v + 2 * _above(y, v / n)) / vv
    return _correlation(value, joint - value / 2 * spreads, x, clusters)


def kendall(x: Codes, y: Codes, clusters: ArrayLike | None = None) -> Estimate:
    """Kendall's tau-b. Time grows with the number of distinct `x`, so `x` is the coarser side."""
    n = len(x)
    if not (x.any() and y.any()):
        return Estimate(None, None, None, n)
    concord = np.zeros(n)  # for each observation: pairs in the same order, less those reversed
    lower, everyone = np.zeros(y.max() + 1), _lead(np.bincount(y))
    for rank in range(x.max() + 1):
        members = np.flatnonzero(x == rank)
        own = _lead(np.bincount(y[members], minlength=len(lower)))
        at = y[members]
        concord[members] = 2 * lower[at] + own[at] - everyone[at]
        lower += own
    untied_x, untied_y = (n - np.bincount(ranks)[ranks] for ranks in (x, y))
    scale = np.sqrt(untied_x.mean() * untied_y.mean())
    value = float(concord.mean() / scale)
    ties = untied_x / untied_x.mean() + untied_y / untied_y.mean()
    return _correlation(value, 2 * concord / scale - value * ties, x, clusters)


def _correlation(value: float, pull: Floats, x: Codes, clusters: ArrayLike | None) -> Estimate:
    n = len(x)
    scarcest = n - int(np.bincount(x).max())
    return bounded(value, (pull - pull.mean()) / n, as_codes(clusters, n), -1, scarcest)


def _above(ranks: Codes, weights: Floats) -> Floats:
    """For each observation, the weight of those that rank above it, and half that of its ties."""
    at_rank = np.bincount(ranks, weights)
    above: Floats = at_rank.sum() - np.cumsum(at_rank) + at_rank / 2
    return above[ranks]


def _lead(counts: Codes) -> Codes:
    """For each rank, how many more observations lie below it than above."""
    lead: Codes = 2 * np.cumsum(counts) - counts - counts.sum()
    return lead


@dataclass(frozen=True, slots=True)
class Prices:
    """What each kind of error costs, and what a review does."""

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
