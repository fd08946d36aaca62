"""`export` and `results`: a run's results as a file, or as a frame."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kijun.core.workspace import Workspace
from kijun.errors import KijunError
from kijun.features.score.results import RunContent, RunResults
from kijun.files.destinations import private_file, require_unreserved
from kijun.files.options import ReadOptions, Source
from kijun.files.results import FORMATS
from kijun.i18n import tr, trn
from kijun.render.blocks import Block, Headline, Next
from kijun.render.figures import listed
from kijun.render.report import Report
from kijun.store.documents import DocumentKind


@dataclass(frozen=True, slots=True)
class ExportedFile:
    rows: int


EXPORTED = DocumentKind("results exported", ExportedFile)  # its topic is the file's digest


class ResultsExport(Report):
    """The report of `export`."""

    run: str
    path: str
    rows: int
    unscored: list[str]  # the live judges that have no verdict on the run

    def blocks(self) -> Iterator[Block]:
        yield Headline(
            trn(
                "Wrote {n:,} output of {run} to {path}.",
                "Wrote {n:,} outputs of {run} to {path}.",
                self.rows,
                run=self.run,
                path=self.path,
            )
        )
        if self.unscored:
            yield Next(
                tr(
                    "It has no verdict from {judges}. Run `kijun score`, then export again.",
                    judges=listed(self.unscored),
                )
            )


def results(
    workspace: Workspace, run: Source, *, options: ReadOptions | None = None
) -> pl.DataFrame:
    """One row for each output of a run: its columns, verdicts, checks and people's labels."""
    return RunResults(RunContent(workspace, workspace.run(run, options))).table()


def export(
    workspace: Workspace, run: Source, output: str | Path, *, options: ReadOptions | None = None
) -> ResultsExport:
    """Write a run's results to `output`, as CSV, xlsx, JSON Lines or Parquet by its name."""
    path, documents = Path(output), workspace.store.documents
    format = path.suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise KijunError(
            tr("The name {path} does not say which format to write.", path=path),
            tr("End it in .csv, .xlsx, .jsonl or .parquet."),
        )
    require_unreserved(path)
    if path.exists() and not (path.is_file() and documents.newest(EXPORTED, _digest(path))):
        raise KijunError(
            tr("{path} exists, and is not an export as Kijun wrote it.", path=path),
            tr("Give another path. Nothing was written."),
        )
    stored = workspace.run(run, options)
    found = RunResults(RunContent(workspace, stored))
    with private_file(path) as file:
        found.write(file, format)
    documents.save(EXPORTED, _digest(path), ExportedFile(stored.size))
    able = (name for name, judge in workspace.judges.items() if not judge.lacks(stored.columns))
    unscored = [name for name in able if name not in found.judges]
    return ResultsExport(run=stored.title, path=str(path), rows=stored.size, unscored=unscored)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
