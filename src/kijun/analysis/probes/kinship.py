"""Self-preference: is a judge kinder to its own model family, where people see no difference?"""

from collections.abc import Iterator

import polars as pl

from kijun.analysis.probes.effects import Effect, above, badge
from kijun.records.surface import FAMILIES, family_of
from kijun.render.blocks import Block, Figure, Table
from kijun.render.figures import tolerance, with_interval
from kijun.stats.estimate import Estimate
from kijun.stats.sway import stratified_gap


class SelfPreference(Effect):
    either_way = False

    family: str
    shift: Estimate  # its own family's score less the others', where people gave the same label

    def reason(self, max_bias: float) -> str:
        return (
            f"The judge favours its own family, {self.family}: among answers that people rate "
            f"alike, it scores them {with_interval(self.shift, 'points')} above the rest, and the "
            f"limit is {tolerance(max_bias, 'points')}."
        )

    def blocks(self, max_bias: float) -> Iterator[Block]:
        figure, finding = Figure(self.shift, "points", max_bias), badge(self, self.shift, max_bias)
        row = (f"Leniency toward {self.family}", figure, finding)
        yield Table(["Self-preference", "Measured", "Finding"], [row])


def self_preference(answers: pl.DataFrame, judge: str, max_bias: float) -> SelfPreference | None:
    """`answers` has `case_id`, `system`, the judge's `merit` and people's. `judge` names its model.

    There is nothing to report unless people labelled answers from its family and from another.
    """
    family = family_of(judge)
    if family is None:
        return None
    rows = answers.drop_nulls(["system", "merit", "people"]).select(
        "merit",
        pl.col("system").str.contains(f"(?i){FAMILIES[family]}"),
        pl.col("people", "case_id").rank("dense") - 1,
    )
    if rows["system"].n_unique() < 2:
        return None
    shift, p_value = stratified_gap(*(column.to_numpy() for column in rows))
    large = above(max(0, shift.value or 0), max_bias)
    return SelfPreference(p_value=p_value, large=large, family=family, shift=shift)
