"""What a rater's answers mean under a criterion: their labels, and whether they pass."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import polars as pl

from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import as_ratings

_label, _score = pl.col("label"), pl.col("score")


def interpret(
    ratings: pl.DataFrame, criterion: Criterion, judge: JudgeConfig | None = None
) -> pl.DataFrame:
    """Give each of one judge's ratings, or of people's, its meaning under `criterion`.

    `label` becomes a label of the criterion, "review", or null; a score cut at a threshold gives
    "pass" or "fail" whatever the scale. `value` rises with quality (for a pair, toward B), and
    `passed` is null where passing has no meaning. A score with neither a threshold nor a scale to
    give it meaning keeps only its `value`.
    """
    typed = ratings["label"].drop_nulls().unique()
    meant = {text: criterion.read_verdict(text) for text in typed}
    label = _label.replace_strict(meant, default=None, return_dtype=pl.String)
    ends = {FAIL: min(criterion.values.values()), PASS: max(criterion.values.values())}
    value = label.replace_strict(ends | criterion.values, default=None, return_dtype=pl.Float64)
    off_scale = _label.is_not_null() & label.is_null()
    passing = criterion.passing
    if passing and PASS not in criterion.labels:
        passing = (*passing, PASS)
    if judge and judge.threshold is not None:
        label, value = pl.coalesce(_cut(judge), label), pl.coalesce(_score, value)
        passing = (*passing, PASS)
    elif _on_scale(ratings["score"], criterion):
        inside = _score.is_between(ends[FAIL], ends[PASS])
        label = pl.when(inside).then(_nearest(_score, criterion)).otherwise(label)
        value = pl.when(inside).then(_score).otherwise(value)
        off_scale = off_scale | ~inside.fill_null(True)
    else:
        value = pl.coalesce(value, _score)
    cause = pl.coalesce("unanswered", pl.when(off_scale).then(pl.lit("off_scale")))
    return ratings.with_columns(label=label, value=value, unanswered=cause).with_columns(
        passed=pl.when((_label != REVIEW) & bool(passing)).then(_label.is_in(list(passing)))
    )


def interpreter(
    criterion: Criterion, judge: JudgeConfig
) -> Callable[[str | None, float | None], dict[str, Any]]:
    """What gives `interpret`'s row for a single answer's label and score."""

    @lru_cache(maxsize=1024)
    def meant(label: str | None, score: float | None) -> dict[str, Any]:
        rating = as_ratings(pl.DataFrame({"label": [label], "score": [score]}))
        return interpret(rating, criterion, judge).row(0, named=True)

    return meant


def _cut(judge: JudgeConfig) -> pl.Expr:
    low, high = judge.review_band or (judge.threshold, judge.threshold)
    return (
        pl.when(_score >= high)
        .then(pl.lit(PASS))
        .when(_score < low)
        .then(pl.lit(FAIL))
        .when(_score.is_not_null())
        .then(pl.lit(REVIEW))
    )


def _on_scale(scores: pl.Series, criterion: Criterion) -> bool:
    """Whether scores lie on the criterion's scale. Scores of 0 to 1 beside 1 to 4 do not."""
    if not criterion.numeric or scores.count() == 0:
        return False
    low, *_, high = criterion.values.values()
    fractions = low >= 1 and scores.is_between(0, 1).all() and scores.is_between(0, 1, "none").any()
    return not fractions and scores.is_between(low, high).any()


def _nearest(score: pl.Expr, criterion: Criterion) -> pl.Expr:
    values = list(criterion.values.values())
    steps_up = pl.sum_horizontal(score > (a + b) / 2 for a, b in pairwise(values))
    return steps_up.replace_strict(dict(enumerate(criterion.labels)), return_dtype=pl.String)
