"""One outcome for each output, however many steps, repeats or people its ratings come from."""

import polars as pl

from kijun.analysis.verdicts import settle
from kijun.records.criteria import REVIEW, Criterion

# An output passes a step criterion where every step does. With a step unrated, it has no verdict.
ALL_PASSED = pl.when(pl.col("passed").null_count() == 0).then(pl.col("passed").all())


def outcomes(rated: pl.DataFrame, criterion: Criterion) -> pl.DataFrame:
    """From interpreted ratings."""
    return (
        settle(rated, criterion)
        .group_by("output", maintain_order=True)
        .agg(
            passed=ALL_PASSED,
            value=pl.col("value").mean(),
            unsure=pl.col("label").eq_missing(REVIEW).any(),
            unanswered=pl.col("unanswered").drop_nulls().first(),
            steps=pl.len(),
        )
    )
