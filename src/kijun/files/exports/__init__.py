"""Other tools' exports, one module a format. The content tells which, whatever the file's name."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from kijun.errors import KijunError
from kijun.files import streams
from kijun.files.exports import api_calls, inspect, label_studio, langfuse, otel, promptfoo
from kijun.files.exports.common import Export
from kijun.files.pages import json_values
from kijun.i18n import sentences, tr, translated

_FORMATS = (promptfoo, inspect, label_studio, otel, langfuse, api_calls)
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


def read_export(path: str | Path, encoding: str = "utf-8") -> Export:
    """Read another tool's export, and refuse a file that is none or that holds nothing."""
    with streams.opened(path) as stream:
        export = recognised(stream, streams.name_of(path), encoding)
    if export is None:
        raise KijunError(
            tr("{source} is not an export that Kijun knows.", source=streams.name_of(path)),
            tr(
                "`add export` reads promptfoo's JSON, Inspect logs, Langfuse traces and scores, "
                "Label Studio's JSON, OpenTelemetry traces and recorded API calls. For a table, "
                "use `kijun add outputs`, `labels` or `verdicts`."
            ),
        )
    if not export.outputs and not export.grades:
        tool = translated(export.tool)
        left_out = [
            tr("Left out: {n:,} {what}.", n=n, what=translated(what))
            for what, n in export.left_out.items()
        ]
        raise KijunError(
            sentences(
                tr(
                    "{source} is from {tool}, and holds no outputs or grades.",
                    source=export.source,
                    tool=tool,
                ),
                *left_out,
            ),
            tr("Export it again, with the texts of the inputs and outputs included."),
        )
    return export


def recognised(stream: IO[bytes], name: str, encoding: str) -> Export | None:
    """The export in `stream`, or None where it holds something else."""
    if streams.head(stream).startswith(streams.ZIP):
        with _reading(name, tr("Inspect log")):
            return inspect.read_archive(stream, name)
    if not streams.holds_json(stream, name, encoding):
        return None
    items: list[Any] = []
    format, size = None, streams.size(stream, name)
    for _, item in json_values(stream, name, encoding):
        format = format or next((f for f in _FORMATS if f.recognises(item)), None)
        if format is None:
            return None
        streams.require_fits_in_memory(size, name)
        items.append(item)
    if format is None:
        return None
    with _reading(name, tr("export from {tool}", tool=translated(format.TOOL))):
        export = Export(name, format.TOOL)
        format.read(items, export)
        return export


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise streams.damaged(
            name, kind, LookupError(tr("a record lacks {key}", key=error))
        ) from None
    except (*_UNEXPECTED, *_DAMAGED) as error:
        raise streams.damaged(name, kind, error) from None
