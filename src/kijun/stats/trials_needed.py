"""How much a case's score varies between trials, and how many trials a baseline then needs."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean, variance

from kijun.stats.scipy import special

# Harmless releases that should pass by the last trial. Most then pass in two or three.
_WANTED = 0.99


def trial_noise(cases: Iterable[Sequence[float]]) -> float | None:
    """The mean variance among a case's scores. None unless some case has two."""
    exact = cache(variance)  # it is slow, and most cases have the same few scores
    variances = [exact(tuple(scores)) for scores in cases if len(scores) > 1]
    return fmean(variances) if variances else None


def baseline_trials(
    noise: float, margin: float, cases: int, level: float, candidate: int, most: int
) -> tuple[int, float]:
    """How many trials a baseline needs, up to `most`, and how often a harmless release then passes.

    That release has `candidate` trials, and is tested at `level`.
    """

    def chance(trials: int) -> float:
        error = math.sqrt(noise * (1 / trials + 1 / candidate) / cases)
        return float(special.ndtr(margin / error + special.ndtri(level))) if error else 1

    needed = next((trials for trials in range(1, most) if chance(trials) >= _WANTED), most)
    return needed, chance(needed)
