"""Other tools' exports, one module a format. The content tells which, whatever the file's name.

A format's module has `TOOL`, `recognises(item)` for a file's first JSON value, and
`read(items, export)`, which yields `export.output(...)` for each row and calls `export.grade`.
`items` can be read more than once, and is not held in memory. Tracing tools share `traces.py`.
"""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from kijun.errors import KijunError
from kijun.files import streams
from kijun.files.exports import (
    api_calls,
    deepeval,
    inspect,
    label_studio,
    langfuse,
    mlflow,
    otel,
    promptfoo,
    ragas,
)
from kijun.files.exports.common import Export, Keyed, has, parsed
from kijun.files.exports.rows import output_rows
from kijun.files.grids import delimited_rows
from kijun.files.options import NamedRows, OpenFile, ReadOptions, Source
from kijun.files.pages import json_values
from kijun.i18n import sentences, tr, translated
from kijun.records.messages import UnknownForm
from kijun.render.progress import notice

_FORMATS = (promptfoo, inspect, deepeval, label_studio, otel, mlflow, langfuse, api_calls, ragas)
_CSV_MARKS = {b"bookmarked": langfuse, b"trace_metadata": mlflow, b"user_input": ragas}
# What reading raises where a part is missing or of another type than the tool writes.
_UNEXPECTED = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)
_DAMAGED = (
    inspect.zipfile.BadZipFile,
    inspect.ZstdError,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
)


_MORE_PAGES = tr("The file ends with a page that says that more pages follow.")
_EVERY_PAGE = tr("Fetch every page, and write each on a line of one file.")


@dataclass(frozen=True, slots=True)
class _Items:
    """A file's JSON values, or the rows of a tool's CSV, from the start each time."""

    stream: IO[bytes]
    name: str
    encoding: str

    def __iter__(self) -> Iterator[Any]:
        if streams.holds_json(self.stream, self.name, self.encoding):
            yield from (item for _, item in json_values(self.stream, self.name, self.encoding))
            return
        line = self.stream.readline(4096)
        if format := next((f for name, f in _CSV_MARKS.items() if name in line), None):
            self.stream.seek(0)
            with streams.decoded(self.stream, self.name, self.encoding) as text:
                rows = delimited_rows(streams.lines(text, self.name), self.name, ["id"])
                header = next(rows)
                for row in filter(any, rows):
                    cells = map(parsed, row) if format is langfuse else row
                    yield dict(zip(header, cells, strict=True))


def read_export(path: str | Path, encoding: str = "utf-8") -> Export:
    """Read another tool's export, and refuse a file that is none or that holds nothing."""
    with streams.opened(path) as stream:
        export = recognised(stream, streams.name_of(path), encoding)
    if export is None:
        raise KijunError(
            tr("{source} is not an export that Kijun knows.", source=streams.name_of(path)),
            tr(
                "`add export` reads the files of promptfoo, Inspect, DeepEval, Ragas, Langfuse, "
                "MLflow, Label Studio and OpenTelemetry, and recorded API calls. For a table, "
                "use `kijun add outputs`, `labels` or `verdicts`."
            ),
        )
    if not export.outputs and not export.grades:
        raise _holds_nothing(export)
    if export.more_pages:
        export.notes.append(sentences(_MORE_PAGES, _EVERY_PAGE))
    return export


@contextmanager
def as_table(source: Source, options: ReadOptions) -> Iterator[tuple[Source, ReadOptions]]:
    """A source of outputs and how to read it: an export's rows, or else the source as it is.

    Traces are read one at a time. Grades are passed over: `add export` stores those.
    """
    if not isinstance(source, str | Path):
        yield source, options
        return
    name = streams.name_of(source)
    with streams.opened(source) as stream:
        items = _Items(stream, name, options.encoding)
        format = None if _is_archive(stream) else _format_of(items, options)
        if format in (otel, langfuse, mlflow):
            export = Export(name, format.TOOL)
            yield streamed(export, _rows(format, items, export)), options
        elif (format or _is_archive(stream)) and (
            whole := recognised(stream, name, options.encoding)
        ):
            rows = output_rows(whole, options)[0].items()
            yield streamed(whole, rows), ReadOptions()
        else:
            yield OpenFile(name, stream), options


def streamed(export: Export, rows: Iterable[Keyed]) -> NamedRows:
    """A tool's rows as a table that is read one row at a time."""
    return NamedRows(export.source, _all_of(export, rows))


def _all_of(export: Export, rows: Iterable[Keyed]) -> Iterator[dict[str, Any]]:
    """The rows of an export that must be whole. It says what was left out."""
    empty = True
    for _, row in rows:
        empty = False
        export.grades.clear()
        yield row
    if empty:
        raise _holds_nothing(export)
    if export.more_pages:
        raise KijunError(export.source + ": " + _MORE_PAGES, _EVERY_PAGE)
    for sentence in _left_out(export):
        notice(export.source + ": " + sentence)


def _left_out(export: Export) -> list[str]:
    return [
        tr("Left out: {n:,} {what}.", n=n, what=translated(what))
        for what, n in export.left_out.items()
    ]


def _holds_nothing(export: Export) -> KijunError:
    problem = tr(
        "{source} is from {tool}, and holds no outputs.",
        source=export.source,
        tool=translated(export.tool),
    )
    return KijunError(
        sentences(problem, *_left_out(export)),
        tr("Export it again, with the texts of the inputs and outputs included."),
    )


def recognised(stream: IO[bytes], name: str, encoding: str) -> Export | None:
    """The export in `stream`, or None where it holds something else."""
    if _is_archive(stream):
        with _reading(name, tr("Inspect log")):
            return inspect.read_archive(stream, name)
    items = _Items(stream, name, encoding)
    if (format := _format_of(items)) is None:
        return None
    streams.require_fits_in_memory(streams.size(stream, name), name)
    export = Export(name, format.TOOL)
    export.outputs = dict(_rows(format, items, export))
    return export


def _is_archive(stream: IO[bytes]) -> bool:
    """Whether it is an Inspect log. A workbook is a ZIP too, and has its own errors."""
    zipped = streams.head(stream).startswith(streams.ZIP)
    start = stream.read(100)
    stream.seek(0)
    return zipped and b".xml" not in start


def _format_of(items: _Items, options: ReadOptions | None = None) -> ModuleType | None:
    """The format of the first item. With `options`, a row that reads as a table's has none."""
    try:
        item = next(iter(items), None)
    except ValueError:  # a CSV's first row is not as wide as its header, so no tool wrote it
        return None
    format = next((format for format in _FORMATS if format.recognises(item)), None)
    if options is not None and format is not langfuse:
        # A table of one's own may well have Ragas's plain names.
        columns = {**(options.saved if format is ragas else {}), **options.columns}
        own = chain(["output", "messages"], (name.partition(".")[0] for name in columns.values()))
        return None if any(has(item, name) for name in own) else format
    return format


def _rows(format: ModuleType, items: _Items, export: Export) -> Iterator[Keyed]:
    with _reading(export.source, tr("export from {tool}", tool=translated(format.TOOL))):
        yield from format.read(items, export)


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except UnknownForm as unknown:
        raise unknown.at(name) from None
    except KeyError as error:
        raise streams.damaged(
            name, kind, LookupError(tr("a record lacks {key}", key=error))
        ) from None
    except (*_UNEXPECTED, *_DAMAGED) as error:
        raise streams.damaged(name, kind, error) from None
