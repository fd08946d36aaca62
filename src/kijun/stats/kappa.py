"""Cohen's kappa (1960), plain and weighted (1968): agreement beyond what chance would give.

The interval comes from Dirichlet draws over the confusion table. One imagined disagreement lowers
the lower bound and one imagined agreement raises the upper, so that it holds for a table with empty
cells, where a bootstrap collapses.
"""

import numpy as np
from numpy.typing import ArrayLike

from kijun.stats.clusters import Floats, as_codes, inflation
from kijun.stats.estimate import Estimate

_DRAWS = 4000
_CELLS_AT_ONCE = 2_000_000


def kappa(first: ArrayLike, second: ArrayLike, clusters: ArrayLike | None = None) -> Estimate:
    """Between two raters' classes, numbered from 0. Every disagreement weighs the same."""
    classes = 1 + max(np.max(first, initial=1), np.max(second, initial=1))
    return _kappa(first, second, 1 - np.eye(int(classes)), clusters)


def weighted_kappa(
    first: ArrayLike, second: ArrayLike, places: ArrayLike, clusters: ArrayLike | None = None
) -> Estimate:
    """A disagreement weighs the square of the distance between the two classes' `places`."""
    at = np.asarray(places, float)
    return _kappa(first, second, np.subtract.outer(at, at) ** 2, clusters)


def _kappa(
    first: ArrayLike, second: ArrayLike, apart: Floats, clusters: ArrayLike | None
) -> Estimate:
    rows, columns = np.asarray(first, np.intp), np.asarray(second, np.intp)
    n, cell = len(rows), rows * len(apart) + columns
    table = np.bincount(cell, minlength=apart.size).reshape(apart.shape).astype(float)
    by_row, by_column = apart @ table.sum(0), table.sum(1) @ apart
    by_chance = table.sum(1) @ by_row
    if by_chance == 0:  # both raters used one class alone
        return Estimate(None, None, None, n)
    ratio = n * (table * apart).sum() / by_chance
    pull = ratio * (np.add.outer(by_row, by_column) - by_chance / n) - n * apart
    worth = table / inflation((pull / by_chance).ravel()[cell], as_codes(clusters, n))
    disagreeing, agreeing = apart > 0, apart == 0
    low = np.quantile(_draws(worth + disagreeing / disagreeing.sum(), apart), 0.025)
    high = np.quantile(_draws(worth + agreeing / agreeing.sum(), apart), 0.975)
    value = float(1 - ratio)
    return Estimate(value, min(value, float(low)), max(value, float(high)), n)


def _draws(table: Floats, apart: Floats) -> Floats:
    """Kappas of tables like this one. The seed is fixed, so the same data give the same report."""
    random, batch = np.random.default_rng(0), min(_DRAWS, max(1, _CELLS_AT_ONCE // table.size))
    kappas = []
    for _ in range(-(-_DRAWS // batch)):
        drawn = random.standard_gamma(table, (batch, *table.shape))
        rows, columns = np.einsum("dij->di", drawn), np.einsum("dij->dj", drawn)
        seen = np.einsum("dij,ij->d", drawn, apart) * rows.sum(1)
        by_chance = np.einsum("di,ij,dj->d", rows, apart, columns)
        kappas.append(1 - seen / np.maximum(by_chance, np.finfo(float).tiny))
    return np.concatenate(kappas)
