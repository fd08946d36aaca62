"""Does a pair's verdict depend on which answer is shown first?"""

from collections.abc import Iterator

import polars as pl

from kijun.analysis.probes.effects import Effect, above, badge
from kijun.analysis.verdicts import settle
from kijun.records.criteria import TIE, A, B, Criterion
from kijun.records.ratings import AB, BA
from kijun.render.blocks import Block, Cell, Figure, Table
from kijun.render.figures import count, tolerance, with_interval
from kijun.render.report import Part
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.kappa import kappa
from kijun.stats.rates import clustered_rate
from kijun.stats.significance import two_sided_sign_test
from kijun.stats.sway import mean_shift

_PLACES = {A: 0, TIE: 1, B: 2}


class Change(Part):
    """This judge less another, on the pairs that both answered in both orders."""

    against: str
    verdicts: Rate  # that differ, on the same pair in the same order
    consistency: Estimate
    shift: Estimate


class Order(Effect):
    consistency: Rate  # the same verdict in both orders
    shift: Estimate  # the share of verdicts for the first position, less that for the second
    always_first: int
    always_second: int
    ties: int  # verdicts, in either order
    incomplete: int  # pairs without a verdict in both orders, which count nowhere else
    kappa: Estimate  # between the two orders
    change: Change | None = None

    def reason(self, max_bias: float) -> str:
        return (
            f"The judge favours whichever answer is shown {self._favoured}: it chose the first "
            f"both times in {self.always_first:,} of {count(self.consistency.n, 'pair')}, and the "
            f"second in {self.always_second:,}. That is {with_interval(self.shift, 'points')} for "
            f"the first, and the limit is {tolerance(max_bias, 'points')}."
        )

    def blocks(self, max_bias: float) -> Iterator[Block]:
        lean = Figure(self.shift, "points", max_bias)
        rows: list[tuple[Cell, ...]] = [
            ("The same in both orders", Figure(self.consistency), None),
            ("Kappa between the orders", Figure(self.kappa, "number"), None),
            ("The first both times", self.always_first, None),
            ("The second both times", self.always_second, None),
            ("Lean toward the first", lean, badge(self, self.shift, max_bias)),
        ]
        if self.incomplete:
            rows.append(("Left out: no verdict", self.incomplete, None))
        yield Table(["Order", "Measured", "Finding"], rows)
        if change := self.change:
            changes = [
                ("Verdicts that differ", Figure(change.verdicts)),
                ("The same in both orders", Figure(change.consistency, "points")),
                ("Lean toward the first", Figure(change.shift, "points")),
            ]
            yield Table([f"Change from {change.against}", "Measured"], changes)

    @property
    def _favoured(self) -> str:
        return "first" if (self.shift.value or 0) > 0 else "second"


def both_orders(rated: pl.DataFrame, criterion: Criterion, cases: pl.DataFrame) -> pl.DataFrame:
    """Each pair's verdict in either order, as its place from A to B. `cases` gives `case_id`."""
    verdicts = settle(rated, criterion, ["output", "presentation"])
    place = pl.col("label").replace_strict(_PLACES, default=None, return_dtype=pl.Int64)
    in_order = {order: place.filter(pl.col("presentation") == order).first() for order in (AB, BA)}
    return (
        verdicts.group_by("output")
        .agg(**in_order)
        .join(cases.select("output", "case_id").unique(), on="output")
        .with_columns(same=pl.col(AB) == pl.col(BA), lean=(pl.col(BA) - pl.col(AB)) / 2)
        .sort("case_id", "output")
    )


def order_effect(pairs: pl.DataFrame, max_bias: float) -> Order:
    """`pairs` comes from `both_orders`."""
    answered = pairs.drop_nulls()
    leans, cases = _by_case(answered, pl.col("lean")), answered["case_id"].rle_id().to_numpy()
    shift = mean_shift(leans)
    p_value = two_sided_sign_test(int((leans > 0).sum()), int((leans < 0).sum()))
    return Order(
        p_value=p_value if shift.n else None,
        large=above(shift.value or 0, max_bias),
        consistency=clustered_rate(answered["same"].to_numpy(), cases),
        shift=shift,
        always_first=int((answered["lean"] == 1).sum()),
        always_second=int((answered["lean"] == -1).sum()),
        ties=sum(int((pairs[order] == _PLACES[TIE]).sum()) for order in (AB, BA)),
        incomplete=pairs.height - answered.height,
        kappa=kappa(answered[AB].to_numpy(), answered[BA].to_numpy(), cases),
    )


def order_change(pairs: pl.DataFrame, against: str, others: pl.DataFrame) -> Change:
    shared = pairs.drop_nulls().join(others.drop_nulls(), on="output", suffix="_other")
    same = pl.col("same").cast(pl.Int64) - pl.col("same_other").cast(pl.Int64)
    leans = _by_case(shared, pl.col("lean") - pl.col("lean_other"))
    differ = pl.concat(
        shared.select("case_id", differs=pl.col(order) != pl.col(f"{order}_other"))
        for order in (AB, BA)
    )
    cases = differ["case_id"].rank("dense").to_numpy()
    return Change(
        against=against,
        verdicts=clustered_rate(differ["differs"].to_numpy(), cases),
        consistency=mean_shift(_by_case(shared, same)),
        shift=mean_shift(leans),
    )


def _by_case(pairs: pl.DataFrame, value: pl.Expr) -> pl.Series:
    return pairs.group_by("case_id", maintain_order=True).agg(value=value.mean())["value"]
