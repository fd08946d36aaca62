"""Splitting the variance of verdicts between cases, trials of a case, and repeats of a trial.

The model is nested random effects, estimated from unweighted means (Searle, Casella and McCulloch,
1992). Each case gives its own unbiased estimate of each part, so uneven numbers of trials and
repeats do no harm, and the spread between cases gives the intervals.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from kijun.stats.clusters import Floats
from kijun.stats.estimate import Estimate


@dataclass(frozen=True, slots=True)
class Design:
    cases: float
    trials: float  # a case
    repeats: float  # a trial

    def error(self, parts: Floats) -> float:
        """The standard error of the overall mean."""
        return float(np.sqrt(parts @ (1 / np.cumprod([self.cases, self.trials, self.repeats]))))

    def with_more(self, calls: int, calls_a_verdict: float = 1) -> dict[str, "Design"]:
        """Each way to spend `calls`. A trial takes one call of the system, then the judge's."""
        cases, trials, repeats = self.cases, self.trials, self.repeats
        more_trials = calls / (1 + repeats * calls_a_verdict)
        return {
            "cases": Design(cases + more_trials / trials, trials, repeats),
            "trials": Design(cases, trials + more_trials / cases, repeats),
            "repeats": Design(cases, trials, repeats + calls / (cases * trials * calls_a_verdict)),
        }


def by_case(means: ArrayLike, variances: ArrayLike, repeats: ArrayLike, cases: ArrayLike) -> Floats:
    """Each case's estimate of the three parts, from each trial's mean and variance over repeats.

    There must be two or more cases, trials of each, and repeats of each trial.
    """
    _, case, trials = np.unique(np.asarray(cases), return_inverse=True, return_counts=True)

    def average(values: ArrayLike) -> Floats:
        return np.asarray(np.bincount(case, np.asarray(values, float)) / trials, float)

    level = average(means)
    between_trials = average((np.asarray(means) - level[case]) ** 2) * trials / (trials - 1)
    between_cases = (level - level.mean()) ** 2 * len(level) / (len(level) - 1)
    return np.stack(
        [
            between_cases - between_trials / trials,
            between_trials - average(np.divide(variances, repeats)),
            average(variances),
        ]
    )


def shares(parts: Floats, trials: int) -> list[Estimate]:
    """Each part's share of the total, by the delta method over cases."""
    cases = parts.shape[1]
    total = parts.sum(axis=0)
    if total.mean() < 1e-12:
        return [Estimate(None, None, None, cases)] * len(parts)
    share = parts.mean(axis=1) / total.mean()
    influence = (parts - share[:, None] * total) / total.mean()
    # A part that no trial happened to show is not thereby known to be absent.
    error = np.sqrt(influence.var(axis=1, ddof=1) / cases + (2 / trials) ** 2)
    half = special.stdtrit(cases - 1, 0.975) * error
    rows = np.clip([share, share - half, share + half], 0, 1).T.tolist()
    return [Estimate(value, low, high, cases) for value, low, high in rows]
