"""From many ratings to one verdict for each subject: the join that every analysis shares.

Several people: a ruling wins, else the majority (the median on a scale). A judge's repeats go by
majority too. A tie falls to the worse side, so a pass/fail tie is a fail.
"""

from collections.abc import Sequence
from typing import TypeVar

import polars as pl

from kijun.core.judges.meaning import interpret as interpret
from kijun.records.criteria import FAIL, PASS, REVIEW, TIE, Criterion
from kijun.records.outputs import SLICE
from kijun.records.policy import Policy
from kijun.records.ratings import SUBJECT

_label, _value = pl.col("label"), pl.col("value")
_Value = TypeVar("_Value", float, pl.Expr)
# An output passes a step criterion where every step does. With a step unrated, it has no verdict.
ALL_PASSED = pl.when(pl.col("passed").null_count() == 0).then(pl.col("passed").all())


def settle(rated: pl.DataFrame, criterion: Criterion, by: Sequence[str] = SUBJECT) -> pl.DataFrame:
    """One verdict for each group of interpreted ratings.

    Its columns are `label`, `passed`, `value` (the mean), `reason`, `unanswered` (only where no
    rating answered), and the counts `votes`, `passes` and `dissent` (votes for another label).
    """
    rank = {FAIL: 0, PASS: 1} | {label: i for i, label in enumerate(criterion.labels)}
    if rated.n_unique(by) == rated.height:  # one rating each, so the costly windows can be spared
        counted = {"votes": _label.is_in(list(rank)), "passes": pl.col("passed")}
        return rated.select(
            *by,
            pl.col("label", "passed", "value", "reason", "unanswered"),
            **{name: vote.fill_null(False).cast(pl.Int64) for name, vote in counted.items()},
            dissent=pl.lit(0, pl.Int64),
        ).sort(by)
    if rated["ruling"].any():
        last_ruling = pl.col("occasion").filter("ruling").max().over(by)
        rated = rated.filter(
            last_ruling.is_null() | (pl.col("ruling") & (pl.col("occasion") == last_ruling))
        )
    ranked = rated.with_columns(
        rank=_label.replace_strict(rank, default=None, return_dtype=pl.Int32)
    )
    counts = {
        "votes": pl.col("rank").count().over(by),
        "passes": pl.col("passed").sum().over(by),
        "reviews": (_label == REVIEW).sum().over(by),
        "value": _value.mean().over(by),
        "agreeing": pl.col("rank").count().over(*by, "rank"),
    }
    place = pl.int_range(pl.len()).over(by)
    # The lower median is the majority wherever there is one, and the worse side of a tie.
    median = (
        ranked.sort("rank", pl.col("unanswered").is_not_null(), _label.is_null(), nulls_last=True)
        .with_columns(**counts)
        .filter(place == ((pl.col("votes").cast(pl.Int64) - 1) // 2).clip(0))
    )
    unsure = pl.col("reviews") > pl.col("agreeing")
    label = pl.when(unsure).then(pl.lit(REVIEW)).otherwise(_label)
    if criterion.subject == "pair":
        split = (pl.col("votes") > 0) & (pl.col("agreeing") * 2 <= pl.col("votes"))
        label = pl.when(split & ~unsure).then(pl.lit(TIE)).otherwise(label)
    return median.select(
        *by,
        label.alias("label"),
        pl.when(~unsure).then("passed").alias("passed"),
        "value",
        "reason",
        "unanswered",
        pl.col("votes", "passes").cast(pl.Int64),
        dissent=(pl.col("votes") - pl.col("agreeing")).cast(pl.Int64),
    ).sort(by)


def settle_labels(labels: pl.DataFrame, criterion: Criterion) -> pl.DataFrame:
    """People's verdict on each subject, from their labels as stored."""
    return settle(interpret(labels, criterion), criterion)


def outcomes(rated: pl.DataFrame, criterion: Criterion) -> pl.DataFrame:
    """One row for each output, from interpreted ratings: `passed`, `value` and more."""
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


def label_score(label: str, criterion: Criterion) -> float:
    """A label's score from 0 to 1: whether it passes, or else its place on the scale."""
    if criterion.passing:
        return float(label in criterion.passing)
    return _place(criterion.values[label], criterion)


def unit_score(rated: pl.DataFrame, criterion: Criterion) -> pl.Expr:
    """Each interpreted rating's score from 0 to 1, like `label_score`. For a pair, it is B's.

    It is null without a verdict. Scores that have no scale count by their rank.
    """
    if rated["passed"].count():
        return pl.col("passed").cast(pl.Float64)
    if rated["label"].count():
        return pl.when(_label != REVIEW).then(_place(_value, criterion))
    return _value.rank() / _value.count()


def high_risk(outputs: pl.DataFrame, policy: Policy) -> pl.Expr:
    """Whether each row of a frame of outputs lies in the policy's high-risk slice."""
    tests = []
    for name in policy.high_risk:
        if SLICE + name in outputs.columns:
            values = outputs[SLICE + name].drop_nulls().unique()
            risky = [value for value in values if policy.marks_high_risk({name: value})]
            tests.append(pl.col(SLICE + name).is_in(risky))
    return pl.any_horizontal(pl.lit(False), *tests).fill_null(False)


def unanswered_by_cause(verdicts: pl.DataFrame) -> dict[str, int]:
    """How many verdicts are missing, for each cause."""
    return dict(verdicts["unanswered"].drop_nulls().value_counts().sort("unanswered").iter_rows())


def _place(value: _Value, criterion: Criterion) -> _Value:
    low, high = min(criterion.values.values()), max(criterion.values.values())
    return (value - low) / (high - low)
