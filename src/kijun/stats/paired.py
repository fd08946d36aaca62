"""Is a candidate worse than its baseline? Each case gives one difference, and the sample may grow.

For pass/fail verdicts the two tests are Tango's (1998) score test and McNemar's exact test. Both
are written so that they also take the fractions that repeats, trials and scales give. Unlike a t
interval, they stay honest when few cases differ: unseen cases may still have fallen all the way.

A sample is `counts[..., k]` cases at each of `values[k]`, so that many can be tested at once.

A test repeated after every new case would sooner or later succeed by chance. So the sample is
tested only at sizes fixed in advance, called looks, and their levels add up to less than 5%.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kijun.stats.estimate import Estimate
from kijun.stats.scipy import special

Floats = NDArray[np.floating[Any]]
Finding = Literal["within", "worse", "undecided"]

LEVEL = 0.05  # of a wrong pass, and of a wrong block over all judges, slices and checks together
MOVES = np.array([-1.0, 0.0, 1.0])  # all that a pass/fail verdict can do
FIRST_LOOK = 20  # cases to draw before the rest may be skipped
CERTAIN = 0.9999
_FEWEST_IN_CONTROL = 40
_CONTROL_LOOKS = 2  # a correction's variance counts this many times, to pay for its growing
_DRAWS = 10_000
_ENUMERATED = 200  # cases that differ; where more do, the normal quantile holds its level
_Z_975, _Z_80 = 1.959964, 0.841621


@dataclass(frozen=True, slots=True)
class Limits:
    """The drop to rule out, and the chances of a wrong "within" and of a wrong "worse"."""

    margin: float
    false_pass: float = 0.05
    false_block: float = 0.05


@dataclass(frozen=True, slots=True)
class Correction:
    """What to add to a mean that rests partly on old scores, and the variance that this adds."""

    shift: float = 0
    variance: float = 0

    @classmethod
    def of(cls, changes: ArrayLike, rest: int, weight: float) -> Self:
        """From the `changes`, between -1 and 1, in a random part that was scored again.

        It predicts those of the `rest`, each of which has this `weight` in the mean. One made-up
        change each way keeps a small part in which nothing changed from proving that nothing did.
        """
        seen = np.asarray(changes, float)
        if not (rest and len(seen)):
            return cls(0, (rest * weight) ** 2)
        spread = (np.square(seen - seen.mean()).sum() + 2) / len(seen)
        variance = (rest * weight) ** 2 * spread * (1 / len(seen) + 1 / rest)
        return cls(float(rest * weight * seen.mean()), float(variance))

    @property
    def at_best(self) -> "Correction":
        """The highest that it is likely to be, taken as certain."""
        return Correction(self.shift + _Z_975 * np.sqrt(self.variance))


_EXACT = Correction()


@dataclass(frozen=True, slots=True)
class Differences:
    """Each case's difference from its baseline.

    `drawn` is a random part of a group that has `unseen` cases left. `known` is the rest.
    """

    known: Floats
    drawn: Floats
    unseen: int = 0
    cluster_size: float = 1  # how many cases are worth one independent one
    correction: Correction = _EXACT

    @classmethod
    def whole(cls, values: ArrayLike) -> Self:
        """Independent cases, all of which have been seen."""
        return cls(np.asarray(values, float), np.empty(0))

    @property
    def spread(self) -> float:
        """The mean square of the differences seen: on pass/fail verdicts, the share that moved."""
        return float(np.square(np.concatenate([self.known, self.drawn])).mean())

    @classmethod
    def clustered(cls, values: ArrayLike, clusters: ArrayLike) -> Self:
        """Cases in clusters that may rise or fall as a whole, such as conversations.

        Each case takes its cluster's mean, which keeps the mean over all cases, and the sample is
        worth its effective number of clusters (Kish, 1965).
        """
        _, place, sizes = np.unique(np.asarray(clusters), return_inverse=True, return_counts=True)
        means = np.bincount(place, np.asarray(values, float)) / sizes
        return cls(
            means[place], np.empty(0), 0, float(sizes @ sizes / len(place)) if len(place) else 1
        )

    def shown_lower(self, level: float) -> bool:
        """Whether the cases, all of which have been seen, show a drop of any size."""
        return bool(p_worse(*self._completions(1)).item() <= level)

    def finding(self, limits: Limits) -> Finding:
        """With cases unseen, a finding stands only if they could hardly overturn it."""
        if len(self.known) + len(self.drawn) == 0 or (self.unseen and len(self.drawn) < FIRST_LOOK):
            return "undecided"
        for draws in (100, 1000, _DRAWS):  # a few usually show that neither is certain
            within, worse = findings(*self._completions(draws), limits, self.correction)
            if min((~within).mean(), (~worse).mean()) * draws > round((1 - CERTAIN) * _DRAWS):
                return "undecided"
        return "within" if within.mean() > 0.5 else "worse"

    def chance_shown_below(self, margin: float, level: float) -> float:
        """The chance that the whole sample shows a drop of more than `margin`: 0 or 1 once seen.

        The sign test must agree, which keeps `level` exact for a harmless candidate.
        """
        if len(self.known) + len(self.drawn) == 0:
            return 0.5 if self.unseen else 0
        for draws in (100, 1000):  # a few usually show that it could go either way
            values, counts = self._completions(draws)
            shown = p_worse(values, counts) <= level
            if shown.any():  # the score takes far longer
                shown &= score(values, counts, -margin) < special.ndtri(level)
            if 0 < (chance := float(shown.mean())) < 1:
                break
        return chance

    def estimate(self) -> Estimate:
        """The mean over all the cases, and every difference that the score allows."""
        seen = np.concatenate([self.known, self.drawn])
        share_drawn = len(self.drawn) / (len(self.drawn) + self.unseen) if self.unseen else 1
        if len(seen) == 0 or share_drawn == 0:
            return Estimate(None, None, None, len(seen))
        values, place = np.unique(seen, return_inverse=True)
        weights = np.repeat([share_drawn, 1], [len(self.known), len(self.drawn)])
        counts = np.bincount(place, weights) / self.cluster_size
        mean = float(counts @ values / counts.sum())
        ends = _interval(tuple(values), tuple(counts), mean)
        if not self.correction.variance:
            return Estimate(mean, *ends, len(seen))
        value, more = mean + self.correction.shift, _Z_975 * math.sqrt(self.correction.variance)
        below, above = (math.hypot(mean - end, more) for end in ends)
        return Estimate(value, max(value - below, -1), min(value + above, 1), len(seen))

    def _completions(self, draws: int) -> tuple[Floats, Floats]:
        """Ways in which the whole sample could turn out, under a Dirichlet(1/2) prior."""
        seen = np.concatenate([self.known, self.drawn])
        values, place = np.unique(
            np.concatenate([seen.round(2) if self.unseen else seen, MOVES]), return_inverse=True
        )
        counts = np.bincount(place[: len(seen)], minlength=len(values)).astype(float)
        if not self.unseen:
            return values, counts[None] / self.cluster_size
        drawn = np.bincount(place[len(self.known) : len(seen)], minlength=len(values))
        random = np.random.default_rng(0)
        chances = random.dirichlet(drawn + 0.5 * np.isin(values, MOVES) + 1e-9, draws)
        return values, counts + random.multinomial(self.unseen, chances)


def next_round(seen: int) -> int:
    """How many more cases to draw before looking again."""
    return max(FIRST_LOOK - seen, math.ceil(seen / 4), 10)


def first_control(scores: int) -> float:
    """The share of so many old scores to ask for again at first."""
    return max(1 / 8, _FEWEST_IN_CONTROL / max(scores, 1))


def findings(
    values: Floats, counts: Floats, limits: Limits, correction: Correction = _EXACT
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether each sample is shown to be within the margin, and else whether it is shown worse."""
    n = round(float(counts.sum(-1).max()))
    needed = critical_score(n, limits.margin, limits.false_pass)
    within = score(values, counts, -limits.margin, correction) > needed
    worse = ~within & (p_worse(values, counts) <= limits.false_block)
    if np.any(correction.variance) and worse.any():  # the drop must outlast any likely correction
        worse &= score(values, counts, -limits.margin, correction.at_best) <= needed
        worse &= score(values, counts, 0, correction) < special.ndtri(limits.false_block)
    return within, worse


def score(
    values: Floats, counts: Floats, difference: float, correction: Correction = _EXACT
) -> Floats:
    """How many standard errors the mean lies above `difference`, were that the truth."""
    n = counts.sum(-1)
    excess = counts @ values / n + correction.shift - difference
    variance = _variance_if(values, counts / n[..., None], difference)
    return np.asarray(excess / np.sqrt(variance / n + _CONTROL_LOOKS * correction.variance))


def p_worse(values: Floats, counts: Floats) -> Floats:
    """A one-sided sign test, in steps of the size that gives the differences their variance."""
    falls, rises = counts @ np.maximum(-values, 0), counts @ np.maximum(values, 0)
    steps = (falls + rises) / np.maximum(counts @ values**2, 1e-12)
    return np.where(falls > 0, special.betainc(falls * steps, rises * steps + 1, 0.5), 1.0)


@cache
def critical_score(n: int, margin: float, level: float) -> float:
    """The score that a drop of `margin` exceeds with chance `level` at most, whatever the noise."""
    normal, most = float(special.ndtri(1 - level)), min(n, _ENUMERATED)
    falls, rises = (grid.ravel() for grid in np.mgrid[: most + 1, : most + 1])
    counts = np.stack([falls, n - falls - rises, rises], -1)[falls + rises <= most].astype(float)
    scores = score(MOVES, counts, -margin)
    order = np.argsort(-scores)[: int((scores > normal).sum()) + 1]
    rise = (1 - margin) / 2 * np.linspace(0, 1, 40, endpoint=False)[:, None, None] ** 2
    chances = np.concatenate([rise + margin, 1 - 2 * rise - margin, rise], -1)
    terms = special.xlogy(counts[order], chances) - special.gammaln(counts[order] + 1)
    exceeded = np.exp(special.gammaln(n + 1) + terms.sum(-1)).cumsum(-1).max(0) > level
    too_low = float(scores[order][exceeded.argmax()]) if exceeded.any() else 0
    return max(normal, too_low + 1e-8)


def cases_needed(discordance: float, margin: float, true_difference: float = 0) -> float:
    """How many cases show, four times in five, that a candidate is within `margin`."""
    now, if_worse = _spreads(discordance, margin, true_difference)
    return float(((special.ndtri(0.95) * if_worse + _Z_80 * now) / (margin + true_difference)) ** 2)


def chance_to_decide(mean: float, now: float, then: float, limits: Limits) -> float:
    """The chance of a finding, once more evidence cuts the mean's variance from `now` to `then`."""
    if then >= now:
        return 0
    below, above = special.ndtri([limits.false_block, 1 - limits.false_pass]) * math.sqrt(then)
    ends = np.array([below, above - limits.margin])  # of the means that would decide nothing
    worse, within = special.ndtr((ends - mean) / math.sqrt(now - then))
    return float(1 - max(within - worse, 0))


def pass_chance(discordance: float, margin: float, n: int) -> float:
    """How often `n` cases show a harmless candidate to be within `margin`."""
    random = np.random.default_rng(0)
    counts = random.multinomial(n, [discordance / 2, 1 - discordance, discordance / 2], _DRAWS)
    return float(findings(MOVES, counts.astype(float), Limits(margin))[0].mean())


def margin_supported(discordance: float, n: int, sensitivity: float = 1) -> float | None:
    """The smallest margin, in whole points, that a harmless candidate meets 4 times in 5.

    The test is held to the share `sensitivity` of it.
    """
    margins = (points / 100 for points in range(1, 100))
    return next((m for m in margins if cases_needed(discordance, m * sensitivity) <= n), None)


def _spreads(discordance: float, margin: float, mean: float) -> tuple[float, float]:
    moved = max(discordance, abs(mean))
    shares = np.array([(moved - mean) / 2, 1 - moved, (moved + mean) / 2])
    return np.sqrt(moved - mean**2), float(np.sqrt(_variance_if(MOVES, shares, -margin)))


def _variance_if(values: Floats, shares: Floats, mean: float) -> Floats:
    """The variance of the likeliest distribution on [-1, 1] that has this mean (Owen, 2001).

    It weighs each value by share / (1 + tilt * (value - mean)), and puts what is left on an end.
    """
    gaps = values - mean
    low = np.full(shares.shape[:-1], -1 / (1 - mean))
    high = np.full(shares.shape[:-1], 1 / (1 + mean))
    for _ in range(36):
        tilt = (low + high) / 2
        weights = shares / (1 + tilt[..., None] * gaps)
        too_high = weights @ gaps > 0
        low, high = np.where(too_high, tilt, low), np.where(too_high, high, tilt)
    end = np.where(tilt > 0, -1 - mean, 1 - mean)
    return np.asarray(weights @ gaps**2 + (1 - weights.sum(-1)) * end**2)


@lru_cache(256)  # a decision is made again at each round and ruling, mostly on the same counts
def _interval(
    values: tuple[float, ...], counts: tuple[float, ...], mean: float
) -> tuple[float, float]:
    at, held = np.array(values), np.array(counts)
    return _lowest_allowed(at, held, mean), -_lowest_allowed(-at, held, -mean)


def _lowest_allowed(values: Floats, counts: Floats, mean: float) -> float:
    low, high = -1.0, mean
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if score(values, counts, middle) > _Z_975 else (low, middle)
    return low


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
