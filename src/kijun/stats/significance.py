"""Exact tests, and the correction for running many.

If nothing changed, any of an item's ratings could equally have been today's. Items are
independent, so the law of a sum over them is a convolution.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kijun.stats.scipy import special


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


@dataclass(frozen=True, slots=True)
class Movement:
    """The chances, with no change, of ratings as low, as high, and as unlike the old as today's."""

    lower: float
    higher: float
    different: float

    @property
    def p_value(self) -> float:
        return min(1.0, 3 * min(self.lower, self.higher, self.different))


def movement(items: Iterable[tuple[Sequence[int], Sequence[int]]]) -> Movement:
    """Test for a change. Each item is its ratings then and now, as small whole numbers."""
    sums, unlike = _Sum(), _Sum()
    for then, now in items:
        pooled = [*then, *now]
        if len(set(pooled)) > 1 and then and now:
            splits = [_split(pooled, today) for today in combinations(range(len(pooled)), len(now))]
            sums.add(sum(now), [sum(new) for _, new in splits])
            unlike.add(_unlike(then, now), [_unlike(*split) for split in splits])
    return Movement(sums.at_most(), sums.at_least(), unlike.at_least())


class _Sum:
    """A sum of independent whole numbers: its law, and the value that was seen."""

    def __init__(self) -> None:
        self._law, self._seen = np.ones(1), 0

    def add(self, seen: int, equally_likely: Sequence[int]) -> None:
        least = min(equally_likely)
        law = np.bincount(np.subtract(equally_likely, least)) / len(equally_likely)
        self._law, self._seen = np.convolve(self._law, law), self._seen + seen - least

    def at_most(self) -> float:
        return min(1.0, float(self._law[: self._seen + 1].sum()))

    def at_least(self) -> float:
        return min(1.0, float(self._law[self._seen :].sum()))


def _split(pooled: Sequence[int], today: Sequence[int]) -> tuple[list[int], list[int]]:
    return [x for i, x in enumerate(pooled) if i not in today], [pooled[i] for i in today]


def _unlike(then: Sequence[int], now: Sequence[int]) -> int:
    return sum(old != new for old in then for new in now)
