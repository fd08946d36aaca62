"""An effect is how far something that should not matter moves a judge."""

from typing import ClassVar, TypeVar

import polars as pl

from kijun.records.criteria import REVIEW, Criterion
from kijun.render.blocks import Badge
from kijun.render.report import Part
from kijun.stats.estimate import Estimate

LEVEL = 0.05  # the chance of calling a fair judge biased, over all of its probes together


class Effect(Part):
    either_way: ClassVar[bool] = True  # whether a shift downward is a bias too

    p_value: float | None = None  # before the correction for the other probes; None if unmeasured
    large: bool = False  # measured to be above `max_bias`
    biased: bool = False  # large, and significant after the correction


AnyEffect = TypeVar("AnyEffect", bound=Effect)


def badge(effect: Effect, shift: Estimate, max_bias: float) -> Badge:
    if effect.biased:
        return Badge("biased", "bad")
    if shift.low is None or shift.high is None:
        return Badge("not measured")
    if is_within(effect, shift, max_bias):
        return Badge("within the limit", "good")
    return Badge("not shown either way", "warn")


def is_within(effect: Effect, shift: Estimate, max_bias: float) -> bool:
    """Shown to be small, which is more than not being shown biased."""
    if shift.low is None or shift.high is None:
        return False
    return not effect.large and max(-shift.low * effect.either_way, shift.high) <= max_bias


def above(size: float, max_bias: float) -> bool:
    return abs(size) > max_bias + 1e-9  # 5 in 50 is not above 10%, however it was summed


def merit(rated: pl.DataFrame, criterion: Criterion) -> pl.Expr:
    """How well an interpreted rating speaks of its subject, from 0 to 1; for a pair, of B.

    It is null without a verdict. Scores that have no scale count by their rank.
    """
    value, values = pl.col("value"), criterion.values.values()
    if rated["passed"].count():
        return pl.col("passed").cast(pl.Float64)
    if rated["label"].count():
        placed = (value - min(values)) / (max(values) - min(values))
        return pl.when(pl.col("label") != REVIEW).then(placed)
    return value.rank() / value.count()
