"""The numbers of a period whose trends only warn."""

from collections.abc import Iterator

import polars as pl

from kijun.analysis.checks import Checked
from kijun.analysis.monitor.trends import Series
from kijun.engine.checking import definitions
from kijun.engine.conduct import observe
from kijun.engine.locked import reading
from kijun.engine.production.hearing import outcomes_of
from kijun.engine.runner import Sitting
from kijun.engine.workspace import Workspace
from kijun.records.base import digest
from kijun.records.outputs import Run


def measured(workspace: Workspace, run: Run, outputs: pl.DataFrame) -> Iterator[Series]:
    yield Series("length", "measure", outputs["length"].drop_nulls().to_list())
    if "messages" in run.columns:
        rules = digest(workspace.config.agents.model_dump(mode="json"))
        for name, values in observe(workspace, run).measures().items():
            yield Series(name, "measure", list(values.values()), rules)


def failed(workspace: Workspace, checked: Checked, outputs: pl.DataFrame) -> Iterator[Series]:
    defined = definitions(workspace)
    for name, failing in checked.failing.items():
        values = [key in failing for key in outputs["output"]]
        yield Series(name, "check", values, digest(defined[name]))


def observed(workspace: Workspace, sitting: Sitting) -> Series:
    """An observed judge's passes, or its scores where passing has no meaning."""
    judge, ratings = sitting.judge, workspace.store.ratings
    verdicts = outcomes_of(judge, ratings.frame(occasion=sitting.occasion, reasons=False))
    column = "passed" if verdicts["passed"].count() else "value"
    version = digest([judge.digest, reading(judge), column])
    return Series(judge.name, "judge", verdicts[column].drop_nulls().to_list(), version)
