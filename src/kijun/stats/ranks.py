"""Ranks among systems that answered the same cases, from the gate's tests of each pair.

`pairs[a, b]` holds each case's score of system `a` less that of system `b`.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from kijun.stats.paired import LEVEL, Differences, Limits, p_worse
from kijun.stats.significance import holm

Pairs = Mapping[tuple[int, int], Differences]


def rank_ranges(systems: int, views: Sequence[Pairs]) -> list[tuple[int, int]]:
    """Each system's best and worst possible rank. All hold together 95 times in 100.

    A system ranks below each one that is shown to be better, in all of the `views` of their
    scores. Holm's method pays for testing every pair both ways (Mogstad and others, 2024).
    """
    pairs = list(views[0])
    p_values = [max(_p_better(view[pair]) for view in views) for pair in pairs]
    better = np.zeros((systems, systems), bool)
    better[tuple(np.transpose(pairs))] = holm(p_values) <= LEVEL
    return [(1 + int(better[:, s].sum()), systems - int(better[s].sum())) for s in range(systems)]


def within_best(systems: int, pairs: Pairs, margin: float) -> list[bool]:
    """Whether each system is shown to be within `margin` of the best.

    The best is unknown, so a system must be within the margin of every other. Any of them could
    be picked, so they share the chance of a wrong finding.
    """
    limits = Limits(margin, LEVEL / systems)
    return [
        all(pairs[a, b].finding(limits) == "within" for b in range(systems) if b != a)
        for a in range(systems)
    ]


def _p_better(pair: Differences) -> float:
    return float(p_worse(-pair.known, np.full(len(pair.known), 1 / pair.cluster_size)))
