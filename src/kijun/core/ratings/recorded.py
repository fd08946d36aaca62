"""Stored ratings, ready to interpret: a live or recorded judge's, and people's random labels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from kijun.core.agents import steps
from kijun.core.judges.judge import Judge
from kijun.core.ratings.verdicts import interpret, outcomes, settle
from kijun.core.workspace import Workspace
from kijun.records.criteria import Criterion
from kijun.records.judges import JudgeConfig
from kijun.records.outputs import Run


@dataclass(frozen=True)
class JudgeRatings:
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

    def failed(self) -> pl.DataFrame:
        """The subjects that it failed."""
        return settle(self.interpreted(), self.criterion).filter(~pl.col("passed"))


def recorded_judges(workspace: Workspace, runs: Collection[Run]) -> dict[str, JudgeRatings]:
    """The judges whose verdicts on `runs` were imported from another tool.

    Each goes by its name, or by `NAME:CRITERION` where it rated several criteria.
    """
    config = workspace.config
    ratings = workspace.store.ratings.frame(kind="recorded", runs=runs)
    used = ratings.filter(pl.col("criterion").is_in(list(config.criteria)))
    groups = used.partition_by("rater", "criterion", as_dict=True)
    names = [judge for judge, _ in groups]
    found = {}
    for (judge, criterion), given in sorted(groups.items()):
        entry = config.judges.get(judge)
        key = judge if names.count(judge) == 1 else f"{judge}:{criterion}"
        found[key] = JudgeRatings(judge, criterion, config.criteria[criterion], entry, given)
    return found


def named_judges(
    workspace: Workspace, names: Collection[str], recorded: Mapping[str, JudgeRatings]
) -> tuple[list[Judge], dict[str, JudgeRatings]]:
    """The live and the recorded judges among `names`, or all of them where no name is given.

    A bare `NAME` stands for every `NAME:CRITERION`.
    """
    known = {key: {key, r.judge} for key, r in recorded.items()}
    live = workspace.pick_judges(names, set().union(*known.values()))
    if recorded and not names:  # a judge that `init` wrote need not be set up to use these
        live = [judge for judge in live if not judge.awaits_model]
    return live, {key: r for key, r in recorded.items() if not names or known[key] & {*names}}


def on_random_sample(labels: pl.DataFrame, criterion_name: str) -> pl.DataFrame:
    """People's labels under one criterion, on the outputs that were drawn at random.

    Once an output has a random label, every label and ruling on it counts.
    """
    drawn = (pl.col("queue") == "random").any().over("output")
    return labels.filter(criterion=criterion_name).filter(drawn)


def random_labels(workspace: Workspace, labels: pl.DataFrame, name: str) -> dict[int, bool]:
    """Whether people passed each randomly drawn output under the criterion `name`.

    Under a step criterion, an output counts only when all of its steps are labelled.
    """
    criterion = workspace.config.criteria[name]
    rated = interpret(on_random_sample(labels, name), criterion)
    settled = outcomes(rated, criterion).drop_nulls("passed")
    passed = dict(settled.select("output", "passed").iter_rows())
    if criterion.subject != "step":
        return passed
    labelled = dict(settled.select("output", "steps").iter_rows())
    return {
        output.key: passed[output.key]
        for output in workspace.store.runs.fetch(passed)
        if labelled[output.key] == len(steps.numbers(output, criterion.steps))
    }
