"""What was seen of the calls in a run, before any verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kijun.analysis.agents.trials import CASE, variation_by_case
from kijun.records.trajectories import Conduct

Measures = dict[str, dict[int, float]]  # by name, then by each output's key

_COUNTS = ["unnecessary_calls", "argument_retries", "tool_calls"]  # the surest sign of waste first


@dataclass(frozen=True)
class Observed:
    trials: pl.DataFrame  # a frame of trials
    conduct: Mapping[int, Conduct]  # of the outputs that have messages, by key
    unnecessary_by: str  # the rule or the judge

    @cached_property
    def varied(self) -> pl.DataFrame:
        return variation_by_case(self.trials, {k: found.path for k, found in self.conduct.items()})

    @property
    def unstable(self) -> pl.DataFrame:
        return self.varied.filter(pl.col("variation") > 0)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """For each trial that ran to its end. A crash must not look like thrift."""
        rows = [
            (key, len(found.unnecessary_calls), len(found.argument_retries), len(found.path))
            for key, found in self.conduct.items()
        ]
        counted = pl.DataFrame(rows, dict.fromkeys(["output", *_COUNTS], pl.Int64), orient="row")
        finished = self.trials.filter(~pl.col("crashed")).select("output", "case_id")
        return finished.join(counted, on="output", maintain_order="left")

    def variation(self) -> dict[int, float]:
        """Of each output's case, by the output's key."""
        each = self.trials.join(self.varied, on=CASE, nulls_equal=True, maintain_order="left")
        return dict(each.select("output", "variation").iter_rows())

    def measures(self) -> Measures:
        """What alerts when it moves."""
        counts = {name: dict(self.counts.select("output", name).iter_rows()) for name in _COUNTS}
        every = counts | {"variation": self.variation()}
        return {name: values for name, values in every.items() if values}


def most_worsened(old: Observed, new: Observed) -> tuple[str, tuple[int, int]] | None:
    """The case whose counts rose most, with its worst trial of each run. None if none rose."""

    def by_case(run: Observed) -> pl.DataFrame:
        return (
            run.counts.sort(*_COUNTS, "output")
            .group_by("case_id")
            .agg(pl.last("output"), pl.mean(*_COUNTS))
        )

    rises = (
        by_case(old)
        .join(by_case(new), on="case_id", suffix="_new")
        .with_columns(**{name: pl.col(f"{name}_new") - pl.col(name) for name in _COUNTS})
        .filter(pl.any_horizontal(pl.col(_COUNTS) > 0))
        .sort(*_COUNTS, -pl.col("output"), descending=True)
    )
    for case, before, now in rises.select("case_id", "output", "output_new").iter_rows():
        return case, (before, now)
    return None
