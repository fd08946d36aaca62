"""Judges' ratings beside what gives them meaning, whether the judge is live or recorded."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from kijun.analysis.verdicts import interpret
from kijun.engine.workspace import Workspace
from kijun.raters.judges import Judge
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.outputs import Run


@dataclass(frozen=True)
class Rated:
    """One judge's raw ratings under one criterion."""

    judge: str
    criterion_name: str
    criterion: Criterion
    config: JudgeConfig | None
    ratings: pl.DataFrame

    @classmethod
    def by(cls, judge: Judge, ratings: pl.DataFrame) -> Self:
        return cls(judge.name, judge.criterion_name, judge.criterion, judge.config, ratings)

    def interpreted(self) -> pl.DataFrame:
        return interpret(self.ratings, self.criterion, self.config)


def recorded_judges(
    workspace: Workspace, runs: Collection[Run], threshold: float | None = None
) -> dict[str, Rated]:
    """By name, or by `NAME:CRITERION` where one judge rated several of the config's criteria.

    `threshold` cuts the scores of those judges for which the config has none.
    """
    config = workspace.config
    ratings = workspace.store.ratings.frame(kind="recorded", runs=runs)
    used = ratings.filter(pl.col("criterion").is_in(list(config.criteria)))
    groups = used.partition_by("rater", "criterion", as_dict=True)
    names = [judge for judge, _ in groups]
    found = {}
    for (judge, criterion), given in sorted(groups.items()):
        entry = config.judges.get(judge)
        if threshold is not None and (entry is None or entry.threshold is None):
            entry = JudgeConfig(threshold=threshold, costs=entry and entry.costs)
        key = judge if names.count(judge) == 1 else f"{judge}:{criterion}"
        found[key] = Rated(judge, criterion, config.criteria[criterion], entry, given)
    return found


def named_judges(
    workspace: Workspace, names: Collection[str], recorded: Mapping[str, Rated]
) -> tuple[list[Judge], dict[str, Rated]]:
    """The live and the recorded judges among `names`, or all of them where no name is given.

    A bare `NAME` stands for every `NAME:CRITERION`.
    """
    known = {key: {key, r.judge} for key, r in recorded.items()}
    live = workspace.pick_judges(names, set().union(*known.values()))
    return live, {key: r for key, r in recorded.items() if not names or known[key] & {*names}}
