"""Several trials of each case: how often they pass, and where their variance lies.

The model is nested random effects, estimated from unweighted means (Searle, Casella and McCulloch,
1992). Each case gives its own unbiased estimate of each part, so uneven numbers of trials and
repeats do no harm, and the spread between cases gives the intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kijun.stats.clusters import Floats
from kijun.stats.estimate import Estimate
from kijun.stats.rates import lower_bound, upper_bound
from kijun.stats.scipy import special


def all_of(hits: ArrayLike, trials: ArrayLike, k: int) -> NDArray[np.float64]:
    """For each case, the chance that k of its trials, drawn without replacement, are all hits.

    With passes as hits its mean is pass^k (Yao et al., 2024). With failures, it is 1 - pass@k.
    """
    drawn = np.arange(k)[:, None]
    chances = (np.asarray(hits) - drawn).clip(0) / (np.asarray(trials) - drawn)
    return np.asarray(chances.prod(axis=0), float)


def mean_share(shares: ArrayLike) -> Estimate:
    """The mean of independent values from 0 to 1.

    Its interval is Clopper and Pearson's, at the number of yes/no observations that would be as
    precise. Unlike Student's, it stays within 0 and 1, and does not vanish when all values agree.
    """
    sample = np.asarray(shares, float)
    n = len(sample)
    if n == 0:
        return Estimate(None, None, None, 0)
    mean = float(sample.mean())
    widest = mean * (1 - mean)
    # Two imagined values at the extremes stand for the rare cases that the sample missed.
    variance = (n * float(sample.var()) + 2 * widest) / (n + 2)
    worth = n * widest / variance if variance else n
    ends = lower_bound(mean * worth, worth, 0.025), upper_bound(mean * worth, worth, 0.025)
    return Estimate(mean, *ends, n)


def distances(paths: Sequence[Sequence[int]]) -> NDArray[np.float64]:
    """Between each two paths, the edits that make one the other, as a share of the longer."""
    from rapidfuzz.distance.Levenshtein import normalized_distance
    from rapidfuzz.process import cdist

    return cdist(paths, paths, scorer=normalized_distance, dtype=np.float64)


@dataclass(frozen=True, slots=True)
class Design:
    """How many cases, trials and repeats an experiment has."""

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
