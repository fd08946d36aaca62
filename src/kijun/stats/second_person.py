"""A judge beside a second person, both measured against the same first person.

Each person who labelled a subject is the reference in turn. The other people, and the judge, are
averaged over those choices. Intervals come from Dirichlet weights on the clusters.

A bootstrap collapses where no error is seen. So each bound adds an imagined subject that counts
against it: one on which people agree and the judge is as far off as can be, or the reverse.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kijun.stats.clusters import Floats
from kijun.stats.estimate import Estimate
from kijun.stats.rates import needed_with
from kijun.stats.scipy import special

_DRAWS = 4000
_MOST_CLUSTERS = 1000  # more are pooled at random, which keeps each one whole


@dataclass(frozen=True, slots=True)
class Drawn:
    """A statistic, and its draws with the imagined subject against the judge and in its favour."""

    value: float
    against: Floats
    favoured: Floats
    n: int

    def __sub__(self, other: "Drawn") -> "Drawn":
        against, favoured = self.against - other.against, self.favoured - other.favoured
        return Drawn(self.value - other.value, against, favoured, self.n)

    def bounds(self, tail: float) -> tuple[float, float]:
        """The lower and the upper bound, each wrong with the chance `tail`."""
        ends = np.quantile([self.against, self.favoured], [tail, 1 - tail], axis=1)
        return min(self.value, float(ends.min())), max(self.value, float(ends.max()))

    @property
    def estimate(self) -> Estimate:
        if np.isnan(self.value):
            return Estimate(None, None, None, self.n)
        return Estimate(self.value, *self.bounds(0.025), self.n)


@dataclass(frozen=True, slots=True)
class AgainstFirst:
    """One rater against the first person. The error rates are of the lowest and highest class."""

    kappa: Drawn
    false_accept: Drawn
    false_reject: Drawn
    slope: Drawn  # of the rater's score on the first person's; on pass and fail, Youden's J


def judge_and_person(
    counts: ArrayLike, said: ArrayLike, clusters: ArrayLike, apart: Floats, scores: Floats
) -> tuple[AgainstFirst, AgainstFirst]:
    """The judge's figures and a second person's, from the same draws.

    `counts` has a row for each subject: how many people, two or more in all, gave each class.
    `said` is the judge's class. `apart` weighs a disagreement, and `scores` scores each class.
    """
    given, classes = np.asarray(counts, float), np.eye(len(scores))
    people = given.sum(1, keepdims=True)
    first, verdicts = given / people, classes[np.asarray(said, np.intp)]
    costs = np.stack([apart, np.outer(scores, scores), *_errors(len(scores))])
    met = np.einsum("nk,ckl->cnl", first, costs, optimize=True)  # by a rater who gives each class
    with_self = first @ np.diagonal(costs, axis1=1, axis2=2).T
    by_others = ((met * given).sum(2).T - with_self) / (people - 1)
    judge = np.hstack([(met * verdicts).sum(2).T, first, verdicts])
    person = np.hstack([by_others, first, first])

    random = np.random.default_rng(0)  # so that the same data give the same report
    codes = np.unique(np.asarray(clusters), return_inverse=True)[1]
    groups = (random.permutation(codes.max() + 1) % _MOST_CLUSTERS)[codes]
    weights = random.standard_exponential((_DRAWS, groups.max() + 1))
    imagined = random.standard_exponential((_DRAWS, 1))
    wrong, right = (_imagined(table, costs) for table in (1.0 * (apart == apart.max()), classes))

    def figures(rows: Floats, against: Floats, favoured: Floats) -> AgainstFirst:
        totals = np.zeros((weights.shape[1], rows.shape[1]))
        np.add.at(totals, groups, rows)
        drawn = weights @ totals
        found = [_statistics(totals.sum(0, keepdims=True), apart, scores)]
        for extra in (against, favoured):
            agreement = _statistics(drawn + imagined * extra, apart, scores)
            # An error rate sees one class alone, and needs a whole imagined subject there.
            rates = _statistics(drawn + 2 * imagined * extra, apart, scores)
            found.append([agreement[0], rates[1], rates[2], agreement[3]])
        return AgainstFirst(
            *(Drawn(float(v[0]), a, f, len(rows)) for v, a, f in zip(*found, strict=True))
        )

    return figures(judge, wrong, right), figures(person, right, wrong)


def _errors(classes: int) -> tuple[Floats, Floats]:
    """The cells of a confusion table that hold the false accepts, and the false rejects."""
    accepts = np.zeros((classes, classes))
    accepts[0, 1:] = 1
    return accepts, accepts[::-1, ::-1]


def _imagined(cells: Floats, costs: Floats) -> Floats:
    """One subject spread evenly over these cells of a confusion table."""
    table = cells / cells.sum()
    return np.concatenate([(costs * table).sum((1, 2)), table.sum(1), table.sum(0)])


def _statistics(sums: Floats, apart: Floats, scores: Floats) -> list[Floats]:
    """Kappa, both error rates and the slope, for each row of sums. NaN where there is none."""
    means = sums / sums[:, 4 : 4 + len(scores)].sum(1, keepdims=True)
    disagreement, product, accepted, rejected = means[:, :4].T
    first, second = np.hsplit(means[:, 4:], 2)
    level = first @ scores
    with np.errstate(invalid="ignore", divide="ignore"):
        return [
            1 - disagreement / ((first @ apart) * second).sum(1),
            accepted / first[:, 0],
            rejected / first[:, -1],
            (product - level * (second @ scores)) / (first @ scores**2 - level**2),
        ]


def opinions_needed(error: float, share: float, margin: float) -> int:
    """The twice-labelled subjects that show, four times in five, a judge to be within `margin`.

    The judge and a person both err at the rate `error`, in a class that is this `share` of all.
    Then the difference has a variance of about 3/4 of that rate for each subject of the class.
    """
    noise = (special.ndtri(0.95) + special.ndtri(0.8)) ** 2 * 0.75 * error / margin**2
    return math.ceil((noise + (needed_with(0, margin) or 0)) / share)
