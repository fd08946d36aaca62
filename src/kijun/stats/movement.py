"""Has a rater moved? An exact permutation test on items that it rated both then and now.

If nothing changed, any of an item's ratings could equally have been today's. Items are
independent, so the law of a sum over them is a convolution.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np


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
    """Each item is its ratings then and now, as small whole numbers that rise with the rating."""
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
