"""The counts of an agent's tool calls over a whole run, and where they rose between two runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kijun.core.agents.trials import CASE, variation_by_case
from kijun.records.trajectories import CallCounts

# The surest sign of waste comes first.
_COMPARED = ["unnecessary_calls", "argument_retries", "tool_calls"]
Measures = dict[str, dict[int, float]]  # by name, then by each output's key


@dataclass(frozen=True)
class ObservedCalls:
    """The counts of every trial in one run."""

    trials: pl.DataFrame  # a frame of trials
    by_output: Mapping[int, CallCounts]  # of the outputs that have messages, by key
    unnecessary_by: str  # the rule or the judge

    @cached_property
    def varied(self) -> pl.DataFrame:
        return variation_by_case(
            self.trials, {k: found.path for k, found in self.by_output.items()}
        )

    @property
    def unstable(self) -> pl.DataFrame:
        return self.varied.filter(pl.col("variation") > 0)

    @cached_property
    def counts(self) -> pl.DataFrame:
        """The counts of each trial that finished. A crash would pass for making few calls."""
        rows = [
            (key, len(found.unnecessary_calls), len(found.argument_retries), len(found.path))
            for key, found in self.by_output.items()
        ]
        counted = pl.DataFrame(rows, dict.fromkeys(["output", *_COMPARED], pl.Int64), orient="row")
        finished = self.trials.filter(~pl.col("crashed")).select("output", "case_id")
        return finished.join(counted, on="output", maintain_order="left")

    def variation(self) -> dict[int, float]:
        """The variation of each output's case, by the output's key."""
        each = self.trials.join(self.varied, on=CASE, nulls_equal=True, maintain_order="left")
        return dict(each.select("output", "variation").iter_rows())

    def measures(self) -> Measures:
        """The measures that raise an alert when they move."""
        counts = {name: dict(self.counts.select("output", name).iter_rows()) for name in _COMPARED}
        every = counts | {"variation": self.variation()}
        return {name: values for name, values in every.items() if values}


def most_worsened(old: ObservedCalls, new: ObservedCalls) -> tuple[str, tuple[int, int]] | None:
    """The case whose counts rose most, with its worst trial of each run. None if none rose."""

    def by_case(run: ObservedCalls) -> pl.DataFrame:
        return (
            run.counts.sort(*_COMPARED, "output")
            .group_by("case_id")
            .agg(pl.last("output"), pl.mean(*_COMPARED))
        )

    rises = (
        by_case(old)
        .join(by_case(new), on="case_id", suffix="_new")
        .with_columns(**{name: pl.col(f"{name}_new") - pl.col(name) for name in _COMPARED})
        .filter(pl.any_horizontal(pl.col(_COMPARED) > 0))
        .sort(*_COMPARED, -pl.col("output"), descending=True)
    )
    if rises.is_empty():
        return None
    case, before, now = rises.select("case_id", "output", "output_new").row(0)
    return case, (before, now)
