"""Krippendorff's alpha (2011): agreement among any number of raters, with ratings missing."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kijun.stats.clusters import Codes, Floats, bounded
from kijun.stats.estimate import Estimate

Level = Literal["nominal", "ordinal", "interval"]


def alpha(
    units: ArrayLike, values: ArrayLike, level: Level, clusters: ArrayLike | None = None
) -> Estimate:
    """Each rating is a value given to a unit. Units and their clusters are numbered from 0.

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
