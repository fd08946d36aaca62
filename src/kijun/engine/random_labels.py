"""The only labels that support an estimate of a rate: those on outputs drawn at random."""

import polars as pl

from kijun.analysis.outcomes import outcomes
from kijun.analysis.verdicts import interpret
from kijun.engine.workspace import Workspace
from kijun.raters import steps


def random_labels(workspace: Workspace, labels: pl.DataFrame, name: str) -> dict[int, bool]:
    """Whether people passed each drawn output under the criterion `name`.

    Once an output has a random label, every label and ruling on it has its say.
    """
    criterion = workspace.config.criteria[name]
    drawn = (pl.col("queue") == "random").any().over("output")
    given = labels.filter(criterion=name).filter(drawn)
    settled = outcomes(interpret(given, criterion), criterion).drop_nulls("passed")
    passed = dict(settled.select("output", "passed").iter_rows())
    if criterion.subject != "step":
        return passed
    labelled = dict(settled.select("output", "steps").iter_rows())
    return {
        output.key: passed[output.key]
        for output in workspace.store.runs.fetch(passed)
        if labelled[output.key] == len(steps.numbers(output, criterion.steps))
    }
