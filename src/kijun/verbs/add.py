"""`kijun add`: store outputs, labels and verdicts. Each is all or nothing."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from kijun.analysis.added import Added
from kijun.engine.adding import RatingsIntake, store_outputs
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.options import ReadOptions, Source
from kijun.files.ratings import RatingsReader
from kijun.records.outputs import Run

_AS_IT_IS = ReadOptions()


def add_outputs(
    workspace: Workspace,
    source: Source,
    run: str,
    *,
    product_version: str | None = None,
    dataset_version: str | None = None,
    settings: Mapping[str, Any] | None = None,
    options: ReadOptions = _AS_IT_IS,
) -> Added:
    """Store a file, frame or list of outputs as the fixed run `run`.

    `settings` records how they were generated. The same outputs again change nothing, and other
    outputs under a used name are refused.
    """
    described = Run(run, "added", product_version, dataset_version, dict(settings or {}))
    return Added(run=run, outputs=store_outputs(workspace, described, source, options))


def add_labels(
    workspace: Workspace,
    source: Source,
    run: str,
    *,
    sample: Literal["curated", "random"] = "curated",
    raters: Sequence[str] = (),
    criterion: str | None = None,
    options: ReadOptions = _AS_IT_IS,
) -> Added:
    """Store people's labels for a run's outputs. A rater's new label replaces their old one.

    Say `sample="random"` only if the labelled outputs were drawn at random. `raters` names the
    table's one rater, or a column for each. `criterion` is for rows that name none.
    """
    if sample not in ("curated", "random"):
        raise KijunError(f"There is no sample {sample!r}.", 'Use "curated" or "random".')
    reader = RatingsReader(workspace.config, "rater", raters, criterion)
    intake = RatingsIntake(workspace, workspace.store.runs.get(run), reader, sample == "random")
    return Added(run=run, labels=intake.store(source, options))


def add_verdicts(
    workspace: Workspace,
    source: Source,
    run: str,
    *,
    judges: Sequence[str] = (),
    criterion: str | None = None,
    options: ReadOptions = _AS_IT_IS,
) -> Added:
    """Store the verdicts that another tool's judges gave on a run's outputs.

    `judges` names the table's one judge, or a column for each. An empty verdict is unanswered.
    """
    reader = RatingsReader(workspace.config, "judge", judges, criterion)
    intake = RatingsIntake(workspace, workspace.store.runs.get(run), reader)
    return Added(run=run, verdicts=intake.store(source, options))
