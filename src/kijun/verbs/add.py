"""`kijun add`: store outputs, labels, verdicts and exports. Each is all or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from kijun.analysis.added import Added
from kijun.engine.adding import RatingsIntake, store_outputs
from kijun.engine.importing import store_export
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.exports import read_export
from kijun.files.exports.rows import GradeReader
from kijun.files.options import ReadOptions, Source, several
from kijun.files.proposals import for_export
from kijun.files.ratings import RatingsReader
from kijun.files.starter import starting_project
from kijun.records.config import Config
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
    reader = RatingsReader(workspace.config, "rater", several(raters), criterion)
    intake = RatingsIntake(workspace, workspace.store.runs.get(run), reader, _is_random(sample))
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
    reader = RatingsReader(workspace.config, "judge", several(judges), criterion)
    intake = RatingsIntake(workspace, workspace.store.runs.get(run), reader)
    return Added(run=run, verdicts=intake.store(source, options))


def add_export(
    workspace: Workspace | None,
    source: str | Path,
    run: str,
    *,
    sample: Literal["curated", "random"] = "curated",
    criterion: str | None = None,
    rename: Mapping[str, str] | None = None,
    product_version: str | None = None,
    options: ReadOptions = _AS_IT_IS,
) -> Added:
    """Store the outputs, verdicts and people's labels in another tool's export.

    It reads promptfoo, Inspect, Langfuse, Label Studio, OpenTelemetry and recorded API calls.
    `criterion` is for graders that name none, and `rename` maps the tool's names to criteria.
    Without a workspace, it starts a project in the current folder.
    """
    export = read_export(source, options.encoding)
    reader = GradeReader(Config(), options, criterion, dict(rename or {}))
    described, random = Run(run, "added", product_version), _is_random(sample)

    def store_in(workspace: Workspace) -> Added:
        grades = replace(reader, config=workspace.config)
        return store_export(workspace, described, export, grades, random)

    if workspace:
        return store_in(workspace)
    with starting_project(Path(), for_export(export, reader)) as created:
        workspace = Workspace.find()
        export.notes += [
            f"Check the scale of `{name}` in `kijun.toml`. From worst to best, it is a guess: "
            f"{', '.join(guessed.labels)}."
            for name, guessed in workspace.config.criteria.items()
            if guessed.graded
        ]
        return store_in(workspace).model_copy(update={"created": created})


def _is_random(sample: str) -> bool:
    if sample not in ("curated", "random"):
        raise KijunError(f"There is no sample {sample!r}.", 'Use "curated" or "random".')
    return sample == "random"
