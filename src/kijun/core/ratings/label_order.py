"""The orders in which people are asked to label."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kijun.core.ratings.golden import verdicts_of
from kijun.core.ratings.verdicts import interpret
from kijun.records.criteria import REVIEW, Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.outputs import Run
from kijun.records.ratings import SUBJECT, without_variants

_label = pl.col("label")


def shuffled(keys: pl.Series, seed: int) -> pl.Series:
    """`keys` in a seeded random order, so that any first part is a uniform sample."""
    return keys.gather(np.random.default_rng(seed).permutation(len(keys)))


def draw_at_random(run: Run, keys: pl.Series, sample: pl.Series) -> pl.Series:
    """A run's outputs in random order, starting with the `sample` already drawn.

    A production run gives only its sample, since its other outputs include flagged ones.
    """
    first = shuffled(sample, run.seed)
    if run.role == "production":
        return first
    rest = shuffled(keys, run.seed)
    return pl.concat([first, rest.filter(~rest.is_in(sample.implode()))])


def second_opinions(labels: pl.DataFrame, seed: int) -> pl.Series:
    """The outputs that only one person has labelled, in random order.

    No verdict bears on the order: relabelling only a judge's disagreements would flatter it.
    """
    opinions = labels.filter(~pl.col("ruling")).group_by(SUBJECT).len()
    return shuffled(opinions.filter(len=1)["output"].unique().sort(), seed)


def most_informative(
    judges: Sequence[tuple[pl.DataFrame, JudgeConfig | None]], criterion: Criterion
) -> pl.DataFrame:
    """The subjects that these judges rated, those that they are least sure of first.

    Each stretch of the order keeps the first judge's mix of verdicts. Taking what it failed first
    would find failures sooner, but only those that it catches, and so would flatter it.
    """
    doubts = pl.concat(_doubts(ratings, judge, criterion) for ratings, judge in judges)
    subjects = doubts.group_by(SUBJECT).agg(
        verdict=_label.first(), doubt=pl.col("doubt").max() + _label.drop_nulls().n_unique().clip(1)
    )
    place = (pl.int_range(pl.len()) + 0.5) / pl.len()
    return (
        subjects.sort("doubt", pl.struct(SUBJECT).hash(), descending=True)
        .sort(place.over("verdict"), maintain_order=True)
        .select(SUBJECT)
    )


def _doubts(ratings: pl.DataFrame, judge: JudgeConfig | None, criterion: Criterion) -> pl.DataFrame:
    """How unsure the judge is of each subject, from 0 to 1.

    The signs are a review, repeats or orders that differ, and a score close to the threshold.
    """
    as_stored = without_variants(ratings)
    verdicts = verdicts_of(interpret(as_stored, criterion, judge), criterion)
    signs = [(_label == REVIEW).cast(pl.Float64), 2 * pl.col("dissent") / pl.col("votes").clip(1)]
    if judge and judge.threshold is not None:
        signs.append(1 - (pl.col("value") - judge.threshold).abs().rank() / pl.len())
    return verdicts.select(*SUBJECT, "label", doubt=pl.max_horizontal(signs).clip(0, 1))
