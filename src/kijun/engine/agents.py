"""Gathering what the store holds on a run of an agent, or on a run with trials."""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from kijun.analysis.agents import Agents
from kijun.analysis.agents.assess import assess, by_output, by_repeat
from kijun.analysis.verdicts import settle
from kijun.engine.conduct import compared, observe
from kijun.engine.recorded import Rated
from kijun.engine.workspace import Workspace
from kijun.raters import steps
from kijun.records.criteria import Criterion
from kijun.records.outputs import Run
from kijun.records.ratings import WHOLE, subject_frame


def analyse(
    workspace: Workspace,
    run: Run,
    judges: Mapping[str, Rated],
    failing: Mapping[str, Collection[int]],
) -> Agents | None:
    """`failing` holds the keys of the outputs that fail each check."""
    if not {"messages", "trial"} & {*run.columns}:
        return None
    config = workspace.config.agents
    judges = {name: rated for name, rated in judges.items() if rated.criterion.subject != "pair"}
    observed = observe(workspace, run, _failed(judges.get(config.unnecessary)))
    outputs = observed.trials.select("output")

    verdicts = {}
    for name, rated in (*_labels(workspace, run, taken=judges), *judges.items()):
        subjects = _subjects(workspace, run, rated.criterion, outputs)
        verdicts[name] = by_output(rated.interpreted(), rated.criterion, subjects)
    for check, keys in failing.items():
        name = f"{check} (check)" if check in verdicts else check
        verdicts[name] = outputs.with_columns(passed=~pl.col("output").is_in(list(keys)))

    shown = None
    for case, keys in observed.unstable.select("case_id", "farthest").head(1).iter_rows():
        sides = (("", key, observed) for key in keys)
        shown = compared(workspace, f"The two most different trials of {case}", sides)
    scores = {name: by_repeat(rated.interpreted()) for name, rated in judges.items()}
    return assess(observed, verdicts, scores, config.erratic, shown)


def _labels(workspace: Workspace, run: Run, taken: Collection[str]) -> Iterator[tuple[str, Rated]]:
    """People's labels, under their criterion's name unless a judge has it."""
    labels = workspace.store.ratings.frame(kind="person", runs=[run], reasons=False)
    for name, criterion in workspace.config.criteria.items():
        given = labels.filter(criterion=name)
        if given.height and criterion.subject != "pair":
            title = f"{name} (labels)" if name in taken else name
            yield title, Rated("people", name, criterion, None, given)


def _subjects(
    workspace: Workspace, run: Run, criterion: Criterion, outputs: pl.DataFrame
) -> pl.DataFrame:
    if criterion.subject == "output":
        return outputs.with_columns(step=pl.lit(WHOLE, pl.Int64))
    every = workspace.store.runs.outputs(run)
    rows = [(o.key, step) for o in every for step in steps.numbers(o, criterion.steps)]
    return subject_frame(rows)


def _failed(judge: Rated | None) -> pl.DataFrame | None:
    if judge is None:
        return None
    return settle(judge.interpreted(), judge.criterion).filter(~pl.col("passed"))
