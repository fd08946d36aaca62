"""Trials of one case: how far their paths differ, how reliably they pass, and what varies.

A frame of trials has the columns `output`, `id`, `case_id`, `system` and `crashed`. Outputs are
trials of one another only where both the case and the system are the same.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from kijun.render.report import Part
from kijun.stats import trials as variance
from kijun.stats.estimate import Estimate
from kijun.stats.trials import all_of, distances, mean_share

CASE = ["case_id", "system"]
LISTED = 100  # cases in a report
LARGEST_K = 32
COMPARED = 100  # trials of a case: the pairs grow as the square, and the estimate has long settled
NEXT_CALLS = 100

_VARIED = pl.Schema(
    {
        "case_id": pl.String(),
        "system": pl.String(),
        "trials": pl.Int64(),
        "variation": pl.Float64(),
        "farthest": pl.List(pl.Int64),  # the two outputs whose paths differ most
    }
)


class AtK(Part):
    """How often k trials of a case pass."""

    k: int
    pass_hat_k: Estimate  # all of k trials pass
    pass_at_k: Estimate  # at least one does


class LuckyPasses(Part):
    case_id: str
    passes: int
    trials: int
    variation: float


class Reliability(Part):
    """How reliably the trials of a case pass, by one rater's verdicts."""

    by_k: list[AtK]
    lucky: int  # cases that passed at least once, by paths that differ widely
    luckiest: list[LuckyPasses]


class VarianceSplit(Part):
    """Shares of the variance of one verdict, and what more calls would do for the mean."""

    case: Estimate
    generation: Estimate
    judge: Estimate
    standard_error: float
    after_100_calls: dict[str, float]  # the standard error, were they spent on each
    best: str | None  # None where nothing varies
    best_on_these_cases: str | None


def variation_by_case(trials: pl.DataFrame, paths: Mapping[int, Sequence[int]]) -> pl.DataFrame:
    """The mean distance between the paths of each case's trials, least stable first."""
    traced = trials.filter(pl.col("output").is_in(list(paths)), ~pl.col("crashed"))
    grouped = traced.group_by(CASE, maintain_order=True).agg(pl.col("output").head(COMPARED))
    rows = []
    for case, system, keys in grouped.iter_rows():
        if (n := len(keys)) > 1:
            apart = distances([paths[key] for key in keys])
            farthest = [keys[at] for at in divmod(int(apart.argmax()), n)]
            rows.append((case, system, n, float(apart.sum()) / (n * (n - 1)), farthest))
    varied = pl.DataFrame(rows, _VARIED, orient="row")
    return varied.sort("variation", descending=True, maintain_order=True)


def over_cases(cases: pl.DataFrame, shares: pl.Series) -> Estimate:
    """The mean share over cases. Systems that ran one case are not independent, so count once."""
    each = cases.select("case_id", share=shares).group_by("case_id", maintain_order=True).mean()
    return mean_share(each["share"])


def reliability(
    trials: pl.DataFrame, verdicts: pl.DataFrame, varied: pl.DataFrame, erratic: float
) -> Reliability | None:
    """pass^k and pass@k, from each `output`'s `passed`. A crash fails, even if unrated."""
    crashed, passed = pl.col("crashed"), pl.col("passed")
    cases = (
        trials.join(verdicts, on="output", how="left", maintain_order="left")
        .group_by(CASE, maintain_order=True)
        .agg(
            passes=(passed & ~crashed).sum().cast(pl.Int64),
            rated=(passed.is_not_null() | crashed).sum().cast(pl.Int64),
            # Where only some cases are labelled, the crashes of the others would bias the rate.
            counted=passed.is_not_null().any() | crashed.all(),
        )
        .filter("counted")
    )
    if not verdicts["passed"].count():
        return None
    usual = int(np.median(cases["rated"]) + 0.5)
    lucky = (
        cases.join(varied, on=CASE, nulls_equal=True)
        .filter(pl.col("passes") > 0, pl.col("variation") >= erratic, pl.col("variation") > 0)
        .sort(pl.col("passes") / pl.col("rated"), -pl.col("variation"), "case_id")
        .select("case_id", "passes", "variation", trials="rated")
    )
    return Reliability(
        by_k=[_at_k(cases, k) for k in range(1, min(usual, LARGEST_K) + 1)],
        lucky=lucky.height,
        luckiest=[LuckyPasses(**row) for row in lucky.head(LISTED).to_dicts()],
    )


def _at_k(cases: pl.DataFrame, k: int) -> AtK:
    enough = cases.filter(pl.col("rated") >= k)
    passes, rated = enough["passes"], enough["rated"]
    return AtK(
        k=k,
        pass_hat_k=over_cases(enough, pl.Series(all_of(passes, rated, k))),
        pass_at_k=over_cases(enough, pl.Series(1 - all_of(rated - passes, rated, k))),
    )


def split(trials: pl.DataFrame, scores: pl.DataFrame) -> VarianceSplit | None:
    """Split the variance between cases, trials and repeats. None without several of each.

    `scores` has each `output`'s `score` and `calls` at each repeat.
    """
    score = pl.col("score")
    repeated = (
        scores.drop_nulls("score")
        .group_by("output")
        .agg(mean=score.mean(), variance=score.var(), repeats=pl.len(), calls=pl.mean("calls"))
        .filter(pl.col("repeats") > 1)
        .join(trials, on="output")
        .filter(pl.len().over(CASE) > 1)
        .sort("output")
        .with_columns(case=pl.col("output").min().over(CASE))
    )
    if (cases := repeated["case"].n_unique()) < 2:
        return None
    parts = variance.by_case(*repeated["mean", "variance", "repeats", "case"].get_columns())
    case, generation, judge = variance.shares(parts, repeated.height)
    sizes = parts.mean(axis=1).clip(0)
    repeats, calls = repeated.select(pl.mean("repeats", "calls")).row(0)
    design = variance.Design(cases, repeated.height / cases, repeats)
    after = {on: more.error(sizes) for on, more in design.with_more(NEXT_CALLS, calls).items()}
    return VarianceSplit(
        case=case,
        generation=generation,
        judge=judge,
        standard_error=design.error(sizes),
        after_100_calls=after,
        best=min(after, key=after.__getitem__) if sizes.any() else None,
        best_on_these_cases=(
            min("trials", "repeats", key=after.__getitem__) if sizes[1:].any() else None
        ),
    )
