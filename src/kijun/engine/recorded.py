"""Judges' ratings beside what gives them meaning, whether the judge is live or recorded."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import polars as pl

from kijun.analysis.calibration import Golden, JudgeCalibration, assess_on
from kijun.analysis.verdicts import interpret
from kijun.engine.workspace import Workspace
from kijun.raters.judges import Judge
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.outputs import Run
from kijun.records.policy import Policy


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

    def assess(self, golden: Golden, policy: Policy) -> JudgeCalibration:
        """Measure the judge on every labelled output of the runs in which it rated any."""
        its_runs = golden.subjects.join(self.ratings, on="output", how="semi")["run"].unique()
        subjects = golden.subjects.filter(pl.col("run").is_in(its_runs.to_list()))
        golden = replace(golden, subjects=subjects).distinct()
        found = assess_on(golden, self.ratings, self.config, policy)
        return found.model_copy(update={"criterion": self.criterion_name})


_Judge = TypeVar("_Judge", Judge, Rated)


def cut_at(judge: _Judge, threshold: float | None) -> _Judge:
    """The judge with `threshold`, if given, in place of its own threshold and review band."""
    if threshold is None:
        return judge
    entry = judge.config or JudgeConfig(threshold=threshold)
    return replace(
        judge, config=entry.model_copy(update={"threshold": threshold, "review_band": None})
    )


def recorded_judges(workspace: Workspace, runs: Collection[Run]) -> dict[str, Rated]:
    """By name, or by `NAME:CRITERION` where one judge rated several of the config's criteria."""
    config = workspace.config
    ratings = workspace.store.ratings.frame(kind="recorded", runs=runs)
    used = ratings.filter(pl.col("criterion").is_in(list(config.criteria)))
    groups = used.partition_by("rater", "criterion", as_dict=True)
    names = [judge for judge, _ in groups]
    found = {}
    for (judge, criterion), given in sorted(groups.items()):
        entry = config.judges.get(judge)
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
