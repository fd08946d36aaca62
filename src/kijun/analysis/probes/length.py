"""How often a pair judge picks the longer answer, beside how often people do.

This is an observation and never a finding of bias, since the longer answer may be the better one.
"""

from collections.abc import Iterator

import polars as pl

from kijun.records.criteria import A, B
from kijun.render.blocks import Block, Figure, Table
from kijun.render.report import Part
from kijun.stats.estimate import Rate
from kijun.stats.rates import clustered_rate


class Longer(Part):
    """Of the verdicts that chose a side. Where both are equally long, neither is the longer."""

    judge: Rate
    people: Rate

    def blocks(self) -> Iterator[Block]:
        rates = {"The judge": self.judge, "People": self.people}
        rows = [(who, Figure(rate)) for who, rate in rates.items() if rate.n]
        yield Table(["Chose the longer answer", "Measured"], rows)


def picked_longer(pairs: pl.DataFrame, rated: pl.DataFrame, people: pl.DataFrame) -> Longer:
    """`pairs` has `output`, `case_id`, and `excess`: how much longer B is than A."""
    label, excess = pl.col("label"), pl.col("excess")
    longer = pl.when(label == B).then(excess > 0).otherwise(excess < 0)

    def share(verdicts: pl.DataFrame) -> Rate:
        chosen = verdicts.select("output", "label").filter(label.is_in([A, B]))
        rows = chosen.join(pairs, on="output").select(longer, pl.col("case_id").rank("dense"))
        return clustered_rate(*(column.to_numpy() for column in rows))

    return Longer(judge=share(rated), people=share(people.join(rated, on="output", how="semi")))
