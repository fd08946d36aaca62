"""What a judge's scores say beyond its verdicts: their order, and where to cut them."""

from dataclasses import replace

import numpy as np
import polars as pl

from kijun.core.ratings.golden import MatchedVerdicts
from kijun.features.calibrate.analysis.acceptance import arrays, share, wrong
from kijun.records.judges import Costs
from kijun.records.ratings import SUBJECT
from kijun.render.report import Part
from kijun.stats import scores as bands
from kijun.stats.clusters import Floats, inflation
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.means import mean
from kijun.stats.rates import clustered_rate
from kijun.stats.scores import auc, dense_ranks, kendall, spearman

_NEAR = 0.1  # of the range of the scores, on each side of the threshold
_BAND_NEEDS = 10  # labels of each class
_value = pl.col("value")


class NearThreshold(Part):
    """Subjects scored within `distance` of the threshold, beside the rest."""

    distance: float
    share: Rate
    errors: Rate
    errors_elsewhere: Rate
    flips: Rate  # subjects whose repeats disagree, among those scored more than once
    flips_elsewhere: Rate


class Band(Part):
    """The cheapest scores at which to fail, review and pass.

    The cuts come from every label. The figures are from labels that did not choose theirs.
    """

    costs: Costs
    fail_below: float | None  # None where every score should fail
    pass_from: float | None  # None where no score should pass unseen
    cost: Estimate  # for each subject
    cost_now: Estimate | None  # under the judge's present verdicts
    reviewed: Rate
    false_accept: Rate
    false_reject: Rate


def ranking(matched: MatchedVerdicts) -> dict[str, Estimate]:
    """Spearman against people's median, Kendall against their mean, and AUC against passing."""
    criterion = matched.criterion
    if not (matched.scored or criterion.graded):
        return {}
    rows = matched.rows.filter(_value.is_not_null())
    ranks, cases = dense_ranks(rows["value"]), rows["case"].to_numpy()
    found = {}
    if criterion.passing:
        found["auc"] = auc(rows["human_passed"].to_numpy(), ranks, cases)
    if len(criterion.labels) > 2:
        found["spearman"] = spearman(dense_ranks(rows["human_median"]), ranks, cases)
        found["kendall"] = kendall(dense_ranks(rows["human_mean"]), ranks, cases)
    return found


def near_threshold(matched: MatchedVerdicts, threshold: float | None) -> NearThreshold | None:
    """How often the judge errs or flips close to its threshold, and elsewhere."""
    if threshold is None or not matched.scored or matched.basis != "pass":
        return None
    rows = matched.rows.select("case", "value", "truth", "said", "votes", "dissent")
    distance = _NEAR * (rows.select(_value.max() - _value.min()).item() or 0)
    near = (_value - threshold).abs() <= distance
    flipped = pl.when(pl.col("votes") > 1).then(pl.col("dissent") > 0)
    return NearThreshold(
        distance=distance,
        share=share(rows, near),
        errors=share(rows.filter(near), wrong),
        errors_elsewhere=share(rows.filter(~near), wrong),
        flips=share(rows.filter(near), flipped),
        flips_elsewhere=share(rows.filter(~near), flipped),
    )


def band(matched: MatchedVerdicts, costs: Costs) -> Band | None:
    """The review band that costs least, or None where labels or scores are too few."""
    if not (matched.scored and matched.criterion.passing):
        return None
    rows = matched.rows.filter(_value.is_not_null())
    good, cases, values = arrays(rows, "human_passed", "case", "value")
    if min(good.sum(), (~good).sum()) < _BAND_NEEDS:
        return None
    prices, ranks = bands.Prices(**costs.model_dump()), dense_ranks(values)
    low, high = (_cut(values, ranks >= rank) for rank in bands.cheapest(good, ranks, prices))
    decided = bands.held_out(good, ranks, cases, prices)
    now = (rows["said"] * bands.PASSED).fill_null(bands.REVIEWED).to_numpy()
    return Band(
        costs=costs,
        fail_below=low,
        pass_from=high,
        cost=_mean_cost(prices.of(good, decided), cases),
        cost_now=_mean_cost(prices.of(good, now), cases) if matched.basis == "pass" else None,
        reviewed=clustered_rate(decided == bands.REVIEWED, cases),
        false_accept=clustered_rate(decided[~good] == bands.PASSED, cases[~good]),
        false_reject=clustered_rate(decided[good] == bands.FAILED, cases[good]),
    )


def even_threshold(matched: MatchedVerdicts, labels: pl.DataFrame) -> float | None:
    """The threshold from which the judge passes as many as a person does, unless it is in force.

    It is not fitted to which subjects they passed, so the same labels can still test it.
    """
    if not (matched.scored and matched.criterion.passing):
        return None
    failing = labels.group_by(SUBJECT).agg(failed=1 - pl.col("passed").mean())
    rows = matched.rows.filter(_value.is_not_null()).join(failing, on=SUBJECT)
    failed, values, said = arrays(rows, "failed", "value", "said")
    scores, counts = np.unique(values, return_counts=True)
    if len(scores) < 2 or not 0 < failed.mean() < 1:
        return None
    above = values > scores[np.abs(np.cumsum(counts)[:-1] - failed.sum()).argmin()]
    return None if (above == said).all() else _cut(values, above)


def _cut(values: Floats, above: np.typing.NDArray[np.bool_]) -> float | None:
    """The number with the fewest digits that parts the scores marked `above` from the rest."""
    if not above.any():
        return None
    first = float(values[above].min())
    if above.all():
        return first
    last = float(values[~above].max())
    rounded = (round((last + first) / 2, digits) for digits in range(16))
    return next((cut for cut in rounded if last < cut <= first), first)


def _mean_cost(costs: Floats, cases: np.typing.NDArray[np.intp]) -> Estimate:
    plain = mean(costs)
    if plain.value is None or plain.high is None:
        return plain
    half = (plain.high - plain.value) * inflation(costs - plain.value, cases) ** 0.5
    return replace(plain, low=max(0.0, plain.value - half), high=plain.value + half)
