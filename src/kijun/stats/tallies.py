"""Do new counts fit the earlier ones? The exact answer, stratum by stratum.

If nothing changed, each stratum's events are spread at random over its old and new observations.
The new events then follow a convolution of hypergeometric laws, and no baseline is estimated.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from kijun.stats.estimate import Estimate

Tally = dict[str, tuple[int, int]]  # for each stratum, events and observations
Counts = NDArray[np.int64]

_TINY = 1e-300


@dataclass(frozen=True, slots=True)
class Tail:
    """The chances of fewer events than were seen, of as many, and of more."""

    fewer: float
    same: float
    more: float

    def mirrored(self) -> Self:
        return type(self)(self.more, self.same, self.fewer)

    @property
    def z(self) -> float:
        """The mid-p value as a normal score: negative where the events are few."""
        if self.fewer > self.more:
            return -self.mirrored().z
        return float(special.ndtri(self.fewer + self.same / 2))


def pooled(tallies: Iterable[Tally], without: Iterable[Tally] = ()) -> Tally:
    total: Tally = {}
    for sign, group in ((1, tallies), (-1, without)):
        for tally in group:
            for stratum, (events, n) in tally.items():
                had, of = total.get(stratum, (0, 0))
                total[stratum] = had + sign * events, of + sign * n
    return {stratum: counts for stratum, counts in total.items() if counts[1]}


def tally(observations: Iterable[tuple[str, bool]]) -> Tally:
    return pooled({stratum: (int(event), 1)} for stratum, event in observations)


def totals(counts: Tally) -> tuple[int, int]:
    return sum(events for events, _ in counts.values()), sum(n for _, n in counts.values())


def thinned(counts: Tally, most: int) -> Tally:
    """The same shares in at most `most` observations."""
    if totals(counts)[1] <= most:
        return counts
    events, n = np.array(list(counts.values())).T
    kept = _rounded(n * most / n.sum())
    kept_events = _rounded(events * kept / n).clip(0, kept)
    return {s: (int(k), int(m)) for s, k, m in zip(counts, kept_events, kept, strict=True) if m}


def shared(old: Tally, new: Tally) -> Counts:
    """Four rows over the strata that both hold: old events, old n, new events, new n."""
    rows = [(*old[stratum], *counts) for stratum, counts in new.items() if stratum in old]
    return np.array(rows, np.int64).reshape(-1, 4).T


def tail(counts: Counts) -> Tail:
    """Where the new events lie in their law, given the four rows of `shared`."""
    events, n = counts[0] + counts[2], counts[1] + counts[3]
    mixed = (events > 0) & (events < n)  # the other strata leave nothing to chance
    events, n, drawn = events[mixed, None], n[mixed, None], counts[3, mixed, None]
    x = np.arange(drawn.max(initial=0) + 1)
    laws = np.exp(_ways(events, x) + _ways(n - events, drawn - x) - _ways(n, drawn))
    trimmed = (law[: m + 1] for law, m in zip(laws, drawn[:, 0].tolist(), strict=True))
    law = reduce(np.convolve, trimmed, np.ones(1))
    seen = counts[2, mixed].sum()
    return Tail(float(law[:seen].sum()), max(float(law[seen]), _TINY), float(law[seen + 1 :].sum()))


def change(old: Tally, new: Tally, wobble: float = 1) -> Estimate:
    """The new share less the old, within strata (Mantel and Haenszel), so that the mix is no part.

    The error is `wobble` times that of sampling. Two events and two non-events are added on each
    side, so that it does not vanish where every observation is alike.
    """
    old_events, old_n, new_events, new_n = shared(old, new)
    if not len(new_n):
        return Estimate(None, None, None, 0)
    weights = old_n * new_n / (old_n + new_n)
    weights /= weights.sum()
    value = float(weights @ (new_events / new_n - old_events / old_n))
    variance = 0.0
    for events, n in ((old_events, old_n), (new_events, new_n)):
        share = (events + 2 * weights) / (n + 4 * weights)
        variance += weights**2 @ (share * (1 - share) / n)
    half = 1.96 * wobble * float(np.sqrt(variance))
    return Estimate(value, max(-1, value - half), min(1, value + half), int(new_n.sum()))


def _ways(n: Counts, k: Counts) -> NDArray[np.float64]:
    """The log of n choose k, which is minus infinity for a k outside 0 to n."""
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _rounded(parts: NDArray[np.float64]) -> Counts:
    """Whole numbers with the same sum."""
    return np.diff(np.round(np.cumsum(parts)), prepend=0).astype(np.int64)
