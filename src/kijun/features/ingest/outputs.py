"""`add outputs`: store a file, frame or list as a run, whole or not at all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.ingest.report import Added, StoredOutputs
from kijun.files.options import ReadOptions, Source
from kijun.files.outputs import read_outputs
from kijun.i18n import tr
from kijun.records.outputs import Output, Run
from kijun.render.progress import Advance, progress
from kijun.store.documents import DocumentKind

_LEFT_OUT = DocumentKind("left_out/1", list[str])
_DEFAULT_OPTIONS = ReadOptions()


def add_outputs(
    workspace: Workspace,
    source: Source,
    run: str,
    *,
    product_version: str | None = None,
    dataset_version: str | None = None,
    settings: Mapping[str, Any] | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
) -> Added:
    """Store a file, frame or list of outputs as the fixed run `run`.

    `settings` records how they were generated. The same outputs again change nothing, and other
    outputs under a used name are refused.
    """
    described = Run(run, "added", product_version, dataset_version, dict(settings or {}))
    return Added(run=run, outputs=store_outputs(workspace, described, source, options))


def store_outputs(
    workspace: Workspace, run: Run, source: Source, options: ReadOptions, others: Sequence[str] = ()
) -> StoredOutputs:
    """Store a source as a run. `others` are the ids that a `--where` has already left out."""
    if not run.name.strip() or not run.name.isprintable() or len(run.name) > 200:
        raise KijunError(
            tr("{run!r} cannot name a run.", run=run.name[:80]),
            tr("Give --run a name of up to 200 printable characters, such as v1."),
        )
    store, left_out = workspace.store, list(others)
    outputs = read_outputs(
        source, workspace.read_options(options), workspace.config.slice_columns, left_out
    )
    with store.database.write(), progress(tr("Storing outputs"), None) as advance:
        stored, new = store.runs.add(run, _counted(outputs, advance))
        if set(left_out) - left_out_of(workspace, stored):
            store.documents.save(_LEFT_OUT, str(stored.key), left_out)
    return StoredOutputs(
        count=stored.size,
        new=new,
        digest=stored.digest,
        columns=stored.columns,
        first_ids=first_ids_of(workspace, stored),
        left_out=len(left_out),
    )


def left_out_of(workspace: Workspace, run: Run) -> set[str]:
    """The ids that `--where` kept out of the run."""
    documents = workspace.store.documents.newest(_LEFT_OUT, str(run.key), limit=None)
    return {id for document in documents for id in document.body}


def _counted(outputs: Iterable[Output], advance: Advance) -> Iterator[Output]:
    for output in outputs:
        yield output
        advance(1)


def first_ids_of(workspace: Workspace, run: Run) -> list[str]:
    return [output.id for output in islice(workspace.store.runs.outputs(run), 3)]
