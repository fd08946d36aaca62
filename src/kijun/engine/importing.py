"""Storing another tool's export: its outputs, verdicts and labels in one transaction."""

from dataclasses import replace
from typing import Literal

from kijun.analysis.added import Added, StoredRatings
from kijun.engine.adding import RatingsIntake, store_outputs
from kijun.engine.workspace import Workspace
from kijun.errors import KijunError
from kijun.files.exports.found import Export
from kijun.files.exports.rows import GradeReader, Row, output_rows
from kijun.files.options import NamedRows, ReadOptions
from kijun.files.ratings import RatingsReader
from kijun.records.outputs import Run

# Each grade's direction has been settled by its own name, which these tables no longer have.
_SETTLED = ReadOptions(not_reversed=["label"])


def store_export(
    workspace: Workspace, run: Run, export: Export, reader: GradeReader, random: bool
) -> Added:
    """An export of grades alone joins a run that is already stored."""
    store, outputs = workspace.store, None
    rows, others = output_rows(export, reader.options)
    with store.database.write():
        if rows:
            named = NamedRows(export.source, list(rows.values()))
            described = replace(run, settings=run.settings or export.settings)
            outputs = store_outputs(workspace, described, named, ReadOptions(), others)
        stored = store.runs.get(run.name)
        ids = {key: row["id"] for key, row in rows.items()}
        verdicts, labels = reader.tables(
            export, ids or {i: i for i in store.runs.frame([stored])["id"]}
        )
        if not (rows or verdicts or labels):
            raise KijunError(
                f"{export.source} holds only grades, and none is on the run {run.name!r}.",
                "Add the export of the traces first, under the same --run.",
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
        )
