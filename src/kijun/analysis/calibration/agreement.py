"""How far a judge's verdicts are from people's."""

from typing import Any

import numpy as np
import polars as pl

from kijun.analysis.calibration.golden import Basis
from kijun.records.criteria import Criterion
from kijun.render.report import Part
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.kappa import kappa, weighted_kappa
from kijun.stats.rates import clustered_rate
from kijun.stats.sensitivity import sensitivity

wrong = pl.col("said") != pl.col("truth")
people_failed, people_passed = pl.col("truth") == 0, pl.col("truth") == 1


class Agreement(Part):
    """Over the subjects that have a verdict. The error rates need labels that pass and fail."""

    agreement: Rate
    kappa: Estimate  # weighted, on a scale where no label is said to pass
    false_accept: Rate
    false_reject: Rate


def agreement_of(rows: pl.DataFrame, criterion: Criterion, basis: Basis) -> Agreement:
    answered = rows.select("truth", "said", "case").drop_nulls()
    passable = answered if basis == "pass" else answered.clear()
    return Agreement(
        agreement=share(answered, ~wrong),
        kappa=kappa_of(answered, criterion, basis),
        false_accept=share(passable.filter(people_failed), wrong),
        false_reject=share(passable.filter(people_passed), wrong),
    )


def kappa_of(answered: pl.DataFrame, criterion: Criterion, basis: Basis) -> Estimate:
    truth, said, cases = arrays(answered, "truth", "said", "case")
    if basis == "scale":
        return weighted_kappa(truth, said, list(criterion.values.values()), cases)
    return kappa(truth, said, cases)


def sensitivity_of(rows: pl.DataFrame, criterion: Criterion, basis: Basis) -> float | None:
    """The share of a drop in people's score that shows in the judge's, as a gate scores both."""
    if basis == "rank":
        return None
    values = np.array([0, 1] if basis == "pass" else list(criterion.values.values()))
    scores = (values - values.min()) / np.ptp(values)
    truth, said = arrays(rows.select("truth", "said").drop_nulls(), "truth", "said")
    return sensitivity(scores[truth], scores[said])


def at_worst(rows: pl.DataFrame, criterion: Criterion, basis: Basis) -> pl.DataFrame:
    """`rows`, with each missing verdict replaced by the one farthest from people's."""
    top = 1 if basis == "pass" else len(criterion.labels) - 1
    farthest = pl.when(pl.col("truth") * 2 > top).then(0).otherwise(top)
    return rows.with_columns(pl.col("said").fill_null(farthest))


def share(rows: pl.DataFrame, event: pl.Expr) -> Rate:
    """How often `event` holds, among the rows for which it is not null."""
    return clustered_rate(*arrays(rows.select("case", event=event).drop_nulls(), "event", "case"))


def arrays(rows: pl.DataFrame, *columns: str) -> list[Any]:
    return [rows[column].to_numpy() for column in columns]
