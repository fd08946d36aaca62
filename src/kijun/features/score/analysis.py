"""The report on an agent's run, from each output's tool calls and verdicts."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import polars as pl

from kijun.core.agents import trials
from kijun.core.agents.observed import ObservedCalls
from kijun.core.agents.report import COUNTS, AgentsReport, FlaggedStep, UnstableCase
from kijun.core.agents.trajectory_tables import SideBySide
from kijun.core.ratings.verdicts import ALL_PASSED, settle
from kijun.records.criteria import Criterion
from kijun.records.ratings import SUBJECT

LISTED_STEPS = 1000  # behind each count


def by_output(rated: pl.DataFrame, criterion: Criterion, subjects: pl.DataFrame) -> pl.DataFrame:
    """Whether each output `passed`, from interpreted ratings and all that there is to rate."""
    verdicts = subjects.join(settle(rated, criterion), on=SUBJECT, how="left")
    return verdicts.group_by("output").agg(passed=ALL_PASSED)


def by_repeat(rated: pl.DataFrame) -> pl.DataFrame:
    """Each repeat's `score` of each output: whether it passed, or else its place on the scale."""
    score = ALL_PASSED.cast(pl.Float64) if rated["passed"].count() else pl.col("value").mean()
    return rated.group_by("output", "occasion", "repeat").agg(score=score, calls=pl.len())


def assess_agents(
    observed: ObservedCalls,
    verdicts: Mapping[str, pl.DataFrame],
    scores: Mapping[str, pl.DataFrame],
    erratic: float,
    side_by_side: SideBySide | None,
) -> AgentsReport:
    """Count flagged steps, and measure how reliably each case passes across its trials."""
    outputs, varied = observed.trials, observed.varied
    reliability = {
        name: found
        for name, passed in verdicts.items()
        if (found := trials.reliability(outputs, passed, varied, erratic))
    }
    return AgentsReport(
        **(_counts(observed) if observed.by_output else {}),
        unnecessary_by=observed.unnecessary_by,
        crashed=int(outputs["crashed"].sum()),
        variation=trials.over_cases(varied, varied["variation"]),
        least_stable=[UnstableCase(**c) for c in observed.unstable.head(trials.LISTED).to_dicts()],
        side_by_side=side_by_side,
        pass_hat_k={
            name: [at.pass_hat_k.value for at in found.by_k] for name, found in reliability.items()
        },
        reliability=reliability,
        variance={
            name: split for name, each in scores.items() if (split := trials.split(outputs, each))
        },
    )


def _counts(observed: ObservedCalls) -> dict[str, Any]:
    counted, ids = observed.by_output, dict(observed.trials.select("output", "id").iter_rows())

    def places(name: str) -> list[FlaggedStep]:
        flags = ((key, flag) for key, found in counted.items() for flag in getattr(found, name))
        return [
            FlaggedStep(id=ids[key], step=flag.step, tool=flag.tool[:100], earlier=flag.earlier)
            for key, flag in islice(flags, LISTED_STEPS)
        ]

    return {
        "tool_calls": sum(len(found.path) for found in counted.values()),
        **{name: sum(len(getattr(found, name)) for found in counted.values()) for name in COUNTS},
        "steps": {name: places(name) for name in COUNTS},
    }
