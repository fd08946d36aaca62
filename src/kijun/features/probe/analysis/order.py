"""Does a pair's verdict depend on which answer comes first, or on which is longer?

Choosing the longer answer is only reported, never called a bias, since it may be the better one.
"""

from collections.abc import Iterator

import polars as pl

from kijun.core.ratings.verdicts import settle
from kijun.features.probe.analysis.effects import Effect, above
from kijun.i18n import sentences, tr, trn
from kijun.records.criteria import TIE, A, B, Criterion
from kijun.records.ratings import AB, BA
from kijun.render.blocks import Block, Cell, Figure, Table
from kijun.render.figures import tolerance, with_interval
from kijun.render.report import Part
from kijun.stats.agreement import kappa
from kijun.stats.effects import mean_shift
from kijun.stats.estimate import Estimate, Rate
from kijun.stats.rates import clustered_rate
from kijun.stats.significance import two_sided_sign_test

_PLACES = {A: 0, TIE: 1, B: 2}


class OrderChange(Part):
    """This judge less another, on the pairs that both answered in both orders."""

    against: str
    verdicts: Rate  # that differ, on the same pair in the same order
    consistency: Estimate
    shift: Estimate


class OrderEffect(Effect):
    """How far the order of a pair's answers moves the judge's verdict."""

    consistency: Rate  # the same verdict in both orders
    shift: Estimate  # the share of verdicts for the first position, less that for the second
    always_first: int
    always_second: int
    ties: int  # verdicts, in either order
    incomplete: int  # pairs without a verdict in both orders, which count nowhere else
    kappa: Estimate  # between the two orders
    change: OrderChange | None = None

    def reason(self, max_bias: float) -> str:
        counts = {"first": self.always_first, "second": self.always_second}
        favoured = (
            tr("The judge favours whichever answer is shown first:")
            if (self.shift.value or 0) > 0
            else tr("The judge favours whichever answer is shown second:")
        )
        chosen = trn(
            "it chose the first both times in {first:,} of {n:,} pair, and the second in "
            "{second:,}.",
            "it chose the first both times in {first:,} of {n:,} pairs, and the second in "
            "{second:,}.",
            self.consistency.n,
            **counts,
        )
        size = tr(
            "That is {shift} for the first, and the limit is {limit}.",
            shift=with_interval(self.shift, "points"),
            limit=tolerance(max_bias, "points"),
        )
        return sentences(favoured, chosen, size)

    def blocks(self, max_bias: float) -> Iterator[Block]:
        lean = Figure(self.shift, "points", max_bias)
        rows: list[tuple[Cell, ...]] = [
            (tr("The same in both orders"), Figure(self.consistency), None),
            (tr("Kappa between the orders"), Figure(self.kappa, "number"), None),
            (tr("The first both times"), self.always_first, None),
            (tr("The second both times"), self.always_second, None),
            (tr("Lean toward the first"), lean, self.finding(max_bias).badge),
        ]
        if self.incomplete:
            rows.append((tr("Left out: no verdict"), self.incomplete, None))
        yield Table([tr("Order"), tr("Measured"), tr("Finding")], rows)
        if change := self.change:
            changes = [
                (tr("Verdicts that differ"), Figure(change.verdicts)),
                (tr("The same in both orders"), Figure(change.consistency, "points")),
                (tr("Lean toward the first"), Figure(change.shift, "points")),
            ]
            yield Table([tr("Change from {judge}", judge=change.against), tr("Measured")], changes)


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


def order_effect(pairs: pl.DataFrame, max_bias: float) -> OrderEffect:
    """Measure and test the effect of order. `pairs` comes from `both_orders`."""
    answered = pairs.drop_nulls()
    leans, cases = _by_case(answered, pl.col("lean")), answered["case_id"].rle_id().to_numpy()
    shift = mean_shift(leans)
    p_value = two_sided_sign_test(int((leans > 0).sum()), int((leans < 0).sum()))
    return OrderEffect(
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


def order_change(pairs: pl.DataFrame, against: str, others: pl.DataFrame) -> OrderChange:
    """Compare `pairs` with `others`, the verdicts of the judge named `against`."""
    shared = pairs.drop_nulls().join(others.drop_nulls(), on="output", suffix="_other")
    same = pl.col("same").cast(pl.Int64) - pl.col("same_other").cast(pl.Int64)
    leans = _by_case(shared, pl.col("lean") - pl.col("lean_other"))
    differ = pl.concat(
        shared.select("case_id", differs=pl.col(order) != pl.col(f"{order}_other"))
        for order in (AB, BA)
    )
    cases = differ["case_id"].rank("dense").to_numpy()
    return OrderChange(
        against=against,
        verdicts=clustered_rate(differ["differs"].to_numpy(), cases),
        consistency=mean_shift(_by_case(shared, same)),
        shift=mean_shift(leans),
    )


def _by_case(pairs: pl.DataFrame, value: pl.Expr) -> pl.Series:
    return pairs.group_by("case_id", maintain_order=True).agg(value=value.mean())["value"]


class LongerPicks(Part):
    """How often the longer answer was chosen, among the verdicts that chose a side.

    Where both are equally long, neither is the longer.
    """

    judge: Rate
    people: Rate

    def blocks(self) -> Iterator[Block]:
        rates = {tr("The judge"): self.judge, tr("People"): self.people}
        rows = [(who, Figure(rate)) for who, rate in rates.items() if rate.n]
        yield Table([tr("Chose the longer answer"), tr("Measured")], rows)


def picked_longer(pairs: pl.DataFrame, rated: pl.DataFrame, people: pl.DataFrame) -> LongerPicks:
    """How often the judge, and people, chose the longer answer.

    `pairs` has `output`, `case_id`, and `excess`: how much longer B is than A.
    """
    label, excess = pl.col("label"), pl.col("excess")
    longer = pl.when(label == B).then(excess > 0).otherwise(excess < 0)

    def share(verdicts: pl.DataFrame) -> Rate:
        chosen = verdicts.select("output", "label").filter(label.is_in([A, B]))
        rows = chosen.join(pairs, on="output").select(longer, pl.col("case_id").rank("dense"))
        return clustered_rate(*(column.to_numpy() for column in rows))

    return LongerPicks(
        judge=share(rated), people=share(people.join(rated, on="output", how="semi"))
    )
