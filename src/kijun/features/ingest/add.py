"""`add labels`, `add verdicts` and `add export`, which store each file whole or not at all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.ingest.outputs import store_outputs
from kijun.features.ingest.report import Added, StoredRatings
from kijun.features.ingest.storing import RatingsIntake
from kijun.files.exports import read_export
from kijun.files.exports.common import Export
from kijun.files.exports.rows import GradeReader, Row, output_rows, stored_ids
from kijun.files.options import NamedRows, ReadOptions, Source, several
from kijun.files.ratings import RatingsReader
from kijun.i18n import tr
from kijun.records.config import Config
from kijun.records.outputs import Run
from kijun.render.figures import with_commas

# Each grade's direction has been settled by its own name, which these tables no longer have.
_SETTLED = ReadOptions(not_reversed=["label"])

_DEFAULT_OPTIONS = ReadOptions()


def store_export(
    workspace: Workspace,
    run: Run,
    export: Export,
    reader: GradeReader,
    random: bool,
    created: Sequence[str] = (),
) -> Added:
    """Store an export's outputs and grades. Grades alone join a run that is already stored."""
    store, outputs = workspace.store, None
    rows, others = output_rows(export, reader.options)
    with store.database.write():
        if rows:
            named = NamedRows(export.source, list(rows.values()))
            described = replace(run, settings=run.settings or export.settings)
            outputs = store_outputs(workspace, described, named, ReadOptions(), others)
        stored = store.runs.get(run.name)
        ids = {key: row["id"] for key, row in rows.items()}
        verdicts, labels = reader.tables(export, ids or stored_ids(store.runs.outputs(stored)))
        if not (rows or verdicts or labels):
            raise KijunError(
                tr(
                    "{source} holds only grades, and none is on the run {run!r}.",
                    source=export.source,
                    run=run.name,
                ),
                tr("Add the export of the traces first, under the same --run."),
            )

        def keep(table: list[Row], by: Literal["rater", "judge"]) -> StoredRatings | None:
            intake = RatingsIntake(workspace, stored, RatingsReader(workspace.config, by), random)
            return intake.store(NamedRows(export.source, table), _SETTLED) if table else None

        return Added(
            run=run.name,
            tool=export.tool,
            outputs=outputs,
            verdicts=keep(verdicts, "judge"),
            labels=keep(labels, "rater"),
            left_out=dict(export.left_out),
            notes=export.notes,
            created=list(created),
        )


def add_labels(
    workspace: Workspace,
    source: Source,
    run: str,
    *,
    sample: Literal["curated", "random"] = "curated",
    raters: Sequence[str] = (),
    criterion: str | None = None,
    rename: Mapping[str, str] | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
) -> Added:
    """Store people's labels for a run's outputs. A rater's new label replaces their old one.

    Say `sample="random"` only if the labelled outputs were drawn at random. `raters` names the
    table's one rater, or a column for each. `criterion` is for rows that name none, and `rename`
    maps the table's criteria to yours.
    """
    reader = RatingsReader(workspace.config, "rater", several(raters), criterion, rename or {})
    intake = RatingsIntake(workspace, workspace.store.runs.get(run), reader, _is_random(sample))
    return Added(run=run, labels=intake.store(source, options))


def add_verdicts(
    workspace: Workspace,
    source: Source,
    run: str,
    *,
    judges: Sequence[str] = (),
    criterion: str | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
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
    options: ReadOptions = _DEFAULT_OPTIONS,
) -> Added:
    """Store the outputs, verdicts and people's labels in another tool's export.

    It reads promptfoo, Inspect, Langfuse, Label Studio, OpenTelemetry and recorded API calls.
    `criterion` is for graders that name none, and `rename` maps the tool's names to criteria.
    Without a workspace, it starts a project in the current folder.
    """
    export = read_export(source, options.encoding)
    reader = GradeReader(Config(), options, criterion, dict(rename or {}))
    described, random = Run(run, "added", product_version), _is_random(sample)

    def store_in(workspace: Workspace, created: Sequence[str] = ()) -> Added:
        grades = replace(reader, config=workspace.config)
        return store_export(workspace, described, export, grades, random, created)

    if workspace:
        return store_in(workspace)
    # These are slow to import, and only a new project needs them.
    from kijun.features.ingest.init import starting_project
    from kijun.features.ingest.suggestions import for_export

    with starting_project(Path(), for_export(export, reader)) as created:
        workspace = Workspace.find()
        export.notes += [
            tr(
                "Check the scale of `{name}` in `kijun.toml`. From worst to best, it is a guess: "
                "{names}.",
                name=name,
                names=with_commas(guessed.labels),
            )
            for name, guessed in workspace.config.criteria.items()
            if guessed.graded
        ]
        return store_in(workspace, created)


def _is_random(sample: str) -> bool:
    if sample not in ("curated", "random"):
        raise KijunError(
            tr("There is no sample {sample!r}.", sample=sample), tr('Use "curated" or "random".')
        )
    return sample == "random"
