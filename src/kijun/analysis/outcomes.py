"""One outcome for each output, however many steps, repeats or people its ratings come from."""

import polars as pl

from kijun.analysis.verdicts import settle
from kijun.records.criteria import REVIEW, Criterion

_passed = pl.col("passed")


def outcomes(rated: pl.DataFrame, criterion: Criterion) -> pl.DataFrame:
    """From interpreted ratings. An output passes a step criterion where every step does."""
    return (
        settle(rated, criterion)
        .group_by("output", maintain_order=True)
        .agg(
            passed=pl.when(_passed.null_count() == 0).then(_passed.all()),
            value=pl.col("value").mean(),
            unsure=pl.col("label").eq_missing(REVIEW).any(),
            unanswered=pl.col("unanswered").drop_nulls().first(),
            steps=pl.len(),
        )
    )
