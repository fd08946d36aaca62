"""A judge's errors in each slice, and whether it errs more there than elsewhere."""

import re
from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl

from kijun.core.ratings.golden import MatchedVerdicts
from kijun.features.calibrate.analysis.acceptance import arrays, people_failed, people_passed, wrong
from kijun.i18n import tr
from kijun.records.outputs import SLICE
from kijun.records.ratings import slice_names
from kijun.render.report import Part
from kijun.stats.estimate import Rate
from kijun.stats.rates import clustered_rate, design_effect
from kijun.stats.significance import excess_p, holm

Error = Literal["false_accept", "false_reject", "disagreement"]
_MOST_VALUES = 30  # of one slice: the commonest
_LENGTH_BAND = r"(over|up to|[\d,]+ to) ([\d,]+) characters"  # not translated: a pattern
_FALSE_ALARMS = 0.05  # for one judge, over all its slices together


class SliceErrors(Part):
    """One kind of error in one slice, and whether it is more common there than elsewhere."""

    slice: str
    value: str
    error: Error
    rate: Rate
    p: float  # that a slice no worse than the rest looks this bad, adjusted for how many are tested
    worse: bool


def slice_value(name: str, value: str) -> str:
    """A slice's value for display. Kijun's own bands of length are translated."""
    if name != "length":
        return value
    if band := re.fullmatch(_LENGTH_BAND, value):
        start, end = band.groups()
        if start == "over":
            return tr("over {length} characters", length=end)
        if start.startswith("up"):
            return tr("up to {length} characters", length=end)
        return tr("{low} to {high} characters", low=start.split()[0], high=end)
    return value


def errors_in_slice(rows: pl.DataFrame, name: str, value: str) -> pl.DataFrame:
    """The matched rows on which the judge is wrong, among those with one value of a slice."""
    rows = with_usual_slices(rows)
    return rows.filter(wrong, SLICE + name in rows.columns and rows[SLICE + name] == value)


def with_usual_slices(subjects: pl.DataFrame) -> pl.DataFrame:
    """Add the system and the thirds by length, unless the user has slices of those names."""
    length = pl.col("length")
    short, long = (subjects["length"].quantile(q, "lower") for q in (1 / 3, 2 / 3))
    usual = {"system": pl.col("system")} if subjects["system"].count() else {}
    if short is not None and long is not None:
        # not translated: values in JSON, which `slice_value` shows
        usual["length"] = (
            pl.when(length <= short)
            .then(pl.lit(f"up to {short:,.0f} characters"))
            .when(length <= long)
            .then(pl.lit(f"{short + 1:,.0f} to {long:,.0f} characters"))
            .when(length > long)
            .then(pl.lit(f"over {long:,.0f} characters"))
        )
    return subjects.with_columns(
        column.alias(SLICE + name)
        for name, column in usual.items()
        if SLICE + name not in subjects.columns
    )


def errors_by_slice(matched: MatchedVerdicts) -> list[SliceErrors]:
    """Test each kind of error in each value of each slice, with Holm's correction."""
    rows = matched.rows.select(pl.selectors.starts_with(SLICE), "case", "truth", wrong=wrong)
    among: dict[Error, pl.Expr] = {"disagreement": pl.lit(True)}
    if matched.basis == "pass":
        among = {"false_accept": people_failed, "false_reject": people_passed}
    tested = [
        (name, value, error, rate, p)
        for name in slice_names(rows)
        for error, chosen in among.items()
        for value, rate, p in _test_values(
            rows.select("case", "wrong", value=SLICE + name, chosen=chosen).filter("chosen")
        )
    ]
    adjusted = holm([p for *_, p in tested])
    return [
        SliceErrors(slice=name, value=value, error=error, rate=rate, p=p, worse=p <= _FALSE_ALARMS)
        for (name, value, error, rate, _), p in zip(tested, adjusted.tolist(), strict=True)
    ]


def _test_values(rows: pl.DataFrame) -> Iterator[tuple[str, Rate, float]]:
    rows = rows.drop_nulls()
    sizes = rows["value"].value_counts().sort("count", "value", descending=[True, False])
    if sizes.height < 2:
        return
    values = sorted(sizes["value"].head(_MOST_VALUES))
    codes = rows["value"].replace_strict(values, range(len(values)), default=-1).to_numpy()
    errors, cases = arrays(rows, "wrong", "case")
    effect = design_effect(errors, cases)
    for code, value in enumerate(values):
        inside = np.flatnonzero(codes == code)
        rate = clustered_rate(errors[inside], cases[inside])
        yield value, rate, excess_p(rate.count, rate.n, int(errors.sum()), len(errors), effect)
