"""Agreement beyond chance (Cohen's kappa, Krippendorff's alpha), and a rater's sensitivity.

The interval comes from Dirichlet draws over the confusion table. One imagined disagreement lowers
the lower bound and one imagined agreement raises the upper, so that it holds for a table with empty
cells, where a bootstrap collapses.
"""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kijun.stats.clusters import Codes, Floats, as_codes, inflation
from kijun.stats.estimate import Estimate
from kijun.stats.rates import bounded

_DRAWS = 4000
_CELLS_AT_ONCE = 2_000_000
_LEAST = 0.01  # so that a rater who guesses still leaves a margin to test, though none can meet it
Level = Literal["nominal", "ordinal", "interval"]


def kappa(
    first: ArrayLike, second: ArrayLike, clusters: ArrayLike | None = None, tail: float = 0.025
) -> Estimate:
    """Cohen's kappa between two raters' classes, numbered from 0."""
    classes = 1 + max(np.max(first, initial=1), np.max(second, initial=1))
    return _kappa(first, second, 1 - np.eye(int(classes)), clusters, tail)


def weighted_kappa(
    first: ArrayLike,
    second: ArrayLike,
    places: ArrayLike,
    clusters: ArrayLike | None = None,
    tail: float = 0.025,
) -> Estimate:
    """Kappa in which a disagreement weighs the squared distance between the classes' `places`."""
    at = np.asarray(places, float)
    return _kappa(first, second, np.subtract.outer(at, at) ** 2, clusters, tail)


def _kappa(
    first: ArrayLike, second: ArrayLike, apart: Floats, clusters: ArrayLike | None, tail: float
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
    low = np.quantile(_draws(worth + disagreeing / disagreeing.sum(), apart), tail)
    high = np.quantile(_draws(worth + agreeing / agreeing.sum(), apart), 1 - tail)
    value = float(1 - ratio)
    return Estimate(value, min(value, float(low)), max(value, float(high)), n)


def _draws(table: Floats, apart: Floats) -> Floats:
    """Kappas of tables like this one. The seed is fixed, so the same data give the same report."""
    random, batch = np.random.default_rng(0), min(_DRAWS, max(1, _CELLS_AT_ONCE // table.size))
    kappas = []
    for _ in range(math.ceil(_DRAWS / batch)):
        drawn = random.standard_gamma(table, (batch, *table.shape))
        rows, columns = np.einsum("dij->di", drawn), np.einsum("dij->dj", drawn)
        seen = np.einsum("dij,ij->d", drawn, apart) * rows.sum(1)
        by_chance = np.einsum("di,ij,dj->d", rows, apart, columns)
        kappas.append(1 - seen / np.maximum(by_chance, np.finfo(float).tiny))
    return np.concatenate(kappas)


def alpha(
    units: ArrayLike, values: ArrayLike, level: Level, clusters: ArrayLike | None = None
) -> Estimate:
    """Krippendorff's alpha of the values given to units. Units and clusters are numbered from 0.

    `n` counts the units rated more than once; the others say nothing about agreement.
    """
    unit = np.asarray(units, np.intp)
    paired = np.bincount(unit)[unit] > 1
    cluster = unit if clusters is None else np.asarray(clusters, np.intp)
    unit, cluster, given = unit[paired], cluster[paired], np.asarray(values, float)[paired]
    distinct = np.unique(given)
    sizes = np.bincount(unit)
    n, total = int(np.count_nonzero(sizes)), len(unit)
    if len(distinct) < 2:
        return Estimate(None, None, None, n)
    code = np.searchsorted(distinct, given)
    counts = np.bincount(code)
    if level == "nominal":
        from_unit, from_all = _unlike(unit, code), total - counts[code].astype(float)
    else:
        place = given if level == "interval" else (np.cumsum(counts) - counts / 2)[code]
        from_unit, from_all = _squares(unit, place), _squares(np.zeros_like(unit), place)
    seen, by_chance = from_unit / (sizes[unit] - 1), from_all / (total - 1)
    ratio = seen.sum() / by_chance.sum()
    influence = (ratio * (2 * by_chance - by_chance.mean()) - seen) / by_chance.sum()
    # Agreement is evidence only where chance would have differed. Twice, as alpha spans 2.
    telling = 2 * float(total - counts @ counts / total)
    found, perfect = (bounded(v, influence, cluster, -1, telling) for v in (float(1 - ratio), 1))
    # A few near misses hardly vary, and must not leave less doubt than no miss at all.
    low = found.low and min(found.low, perfect.low or 0)
    return replace(found, low=low, n=n)


def _unlike(unit: Codes, code: Codes) -> Floats:
    """For each rating, how many of its unit's differ from it."""
    _, which, alike = np.unique(
        unit * (code.max() + 1) + code, return_inverse=True, return_counts=True
    )
    return (np.bincount(unit)[unit] - alike[which]).astype(float)


def _squares(group: Codes, place: Floats) -> Floats:
    """For each rating, the sum of its squared distances from its group's."""
    sizes = np.bincount(group)[group]
    gap = np.square(place - np.bincount(group, place)[group] / sizes)
    return np.asarray(sizes * gap + np.bincount(group, gap)[group], float)


def sensitivity(truth: ArrayLike, scores: ArrayLike) -> float:
    """The slope of the rater's scores on the true ones, all from 0 to 1.

    One made-up subject in each corner keeps a few labels from showing a perfect rater. On pass and
    fail this is Youden's J, with each error rate taken as (errors + 1) / (n + 2).
    """
    x, y = np.append(truth, [0, 0, 1, 1]), np.append(scores, [0, 1, 0, 1])
    return _clipped(np.cov(x, y)[0, 1] / x.var(ddof=1))


def sensitivity_beside(slope: float, persons: float) -> float:
    """Sensitivity where labels err too: a rater's slope as a share of a second person's."""
    return _clipped(slope / persons)


def from_errors(missed: int, failures: int, rejected: int, passes: int) -> float:
    """Sensitivity from the counts of false accepts and false rejects."""
    return _clipped(1 - (missed + 1) / (failures + 2) - (rejected + 1) / (passes + 2))


def from_kappa(kappa: float, *, weighted: bool) -> float:
    """Sensitivity, roughly, where only kappa is known.

    Quadratic weights forgive a rater who keeps to the middle of a scale. Such a kappa is at most
    2b / (1 + b²) for a slope of b, so this takes the least slope that it allows.
    """
    return _clipped(kappa / (1 + math.sqrt(max(0, 1 - kappa**2))) if weighted else kappa)


def _clipped(slope: float) -> float:
    return min(max(float(slope), _LEAST), 1)
