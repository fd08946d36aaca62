"""From a path or standard input to bytes or lines, unpacked and within the limits of size."""

import codecs
import gzip
import io
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from kijun.errors import KijunError
from kijun.files.options import NamedRows, OpenFile, Source
from kijun.i18n import tr

MB = 2**20
ROW_CHARACTERS = 32 * MB
FILE_BYTES = 4096 * MB  # once unpacked
WHOLE_BYTES = 1024 * MB  # of what cannot be streamed: one JSON document, a workbook, a log
PACKING = 500  # how many times a file may grow when unpacked, past the next size
SMALL_BYTES = 256 * MB
ROWS = 10_000_000
COLUMNS = 2_000
SHEET_CELLS = 50_000_000
NESTING = 100
ID_CHARACTERS = 500

ZIP = b"PK\x03\x04"
GZIP = b"\x1f\x8b"
PARQUET = b"PAR1"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_JSON = re.compile(r'\s*(\{|\[\s*([{\["\]]|$))')  # but not a title such as "[draft] labels"


def at_row(source: str, row: int) -> str:
    return tr("{source}, row {row}", source=source, row=row)


def at_line(source: str, line: int) -> str:
    return tr("{source}, line {line}", source=source, line=line)


def row_too_long(place: str) -> KijunError:
    return KijunError(
        tr(
            "{place} is longer than the limit of {limit:,} characters for a row.",
            place=place,
            limit=ROW_CHARACTERS,
        ),
        tr("Shorten it, or look for a missing line break or closing quote."),
    )


def too_deep(place: str) -> KijunError:
    return KijunError(
        tr("{place} is nested deeper than the limit of {limit}.", place=place, limit=NESTING),
        tr("Flatten it."),
    )


def most_unpacked(packed: int) -> int:
    """The most bytes that a file of `packed` bytes may unpack to."""
    return min(FILE_BYTES, max(SMALL_BYTES, PACKING * packed))


def require_modest_packing(name: str, packed: int, unpacked: int) -> None:
    """Refuse a packed file that grows too much, before it fills the memory or the disk."""
    if unpacked > (most := most_unpacked(packed)):
        if most == FILE_BYTES:
            raise too_large(name, tr("{megabytes:,} MB once unpacked", megabytes=most // MB))
        raise too_large(
            name,
            tr(
                "{megabytes:,} MB once unpacked for a packed file of its size", megabytes=most // MB
            ),
        )


def too_large(name: str, limit: str) -> KijunError:
    return KijunError(
        tr("{name} is larger than the limit of {limit}.", name=name, limit=limit),
        tr("Split it, or leave out what is not needed."),
    )


def too_many_rows(name: str) -> KijunError:
    return too_large(name, tr("{limit:,} rows", limit=ROWS))


def name_of(source: Source) -> str:
    """What messages call the source."""
    if isinstance(source, NamedRows | OpenFile):
        return source.name
    if not isinstance(source, str | Path):
        return tr("the table")
    return tr("standard input") if source == "-" else str(source)


@contextmanager
def opened(path: str | Path) -> Iterator[IO[bytes]]:
    """The content, gunzipped if need be, in a stream that can be rewound."""
    name = name_of(path)
    with ExitStack() as stack:
        try:
            stream: IO[bytes] = (
                sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            )
        except OSError as error:
            raise KijunError(
                tr("{name} cannot be read: {cause}.", name=name, cause=error.strerror),
                tr("Check its path."),
            ) from None
        if not stream.seekable():
            spool = stack.enter_context(tempfile.TemporaryFile())
            while spool.tell() <= FILE_BYTES and (chunk := stream.read(MB)):
                spool.write(chunk)
            stream = spool
        packed = size(stream, name)
        if head(stream).startswith(GZIP):
            stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb")))
        require_modest_packing(name, packed, size(stream, name, most_unpacked(packed)))
        if head(stream).startswith(_OLD_EXCEL):
            raise KijunError(
                tr("{name} is in Excel's old format, or is protected by a password.", name=name),
                tr("Save it as xlsx or CSV, with no password."),
            )
        yield stream


def head(stream: IO[bytes]) -> bytes:
    """The first bytes. It leaves the stream at its start."""
    stream.seek(0)
    first = stream.read(8)
    stream.seek(0)
    return first


def holds_json(stream: IO[bytes], name: str, encoding: str) -> bool:
    """Whether the file is JSON or JSON Lines, going by its name and its first characters."""
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if head(stream).startswith(PARQUET) or suffix in (".csv", ".tsv"):
        return False
    with decoded(stream, name, encoding) as text:
        start = text.read(1000)
    stream.seek(0)
    return bool(start.strip()) and (suffix in (".json", ".jsonl") or bool(_JSON.match(start)))


def whole(stream: IO[bytes], name: str) -> bytes:
    """All of the stream's bytes, if they fit in memory."""
    require_fits_in_memory(size(stream, name), name)
    return stream.read()


def require_fits_in_memory(length: int, name: str) -> None:
    if length > WHOLE_BYTES:
        raise too_large(
            name,
            tr(
                "{megabytes:,} MB, once unpacked, for a file of its format",
                megabytes=WHOLE_BYTES // MB,
            ),
        )


@contextmanager
def decoded(stream: IO[bytes], name: str, encoding: str) -> Iterator[IO[str]]:
    """The stream as text, with a clear error where it is not in that encoding."""
    try:
        utf8 = codecs.lookup(encoding).name == "utf-8"
        text = io.TextIOWrapper(stream, "utf-8-sig" if utf8 else encoding, newline="")
    except LookupError:
        raise KijunError(
            tr("There is no text encoding named {encoding!r}.", encoding=encoding),
            tr("Give --encoding a name such as utf-8, cp932, cp1252 or utf-16."),
        ) from None
    try:
        yield text
    except UnicodeError:
        raise KijunError(
            tr("{name} is not {encoding} text.", name=name, encoding="UTF-8" if utf8 else encoding),
            tr(
                "Save it as UTF-8, or name its encoding: Japanese Excel needs --encoding cp932, "
                'Western Excel cp1252, and Excel\'s "Unicode text" utf-16.'
            ),
        ) from None
    finally:
        if not stream.closed:  # as it is where an error left a reader unfinished
            text.detach()  # the stream is its opener's to close


def lines(text: IO[str], name: str) -> Iterator[str]:
    """The text's lines, each within the limit for a row."""
    number = 0
    while line := text.readline(ROW_CHARACTERS + 1):
        number += 1
        if len(line) > ROW_CHARACTERS:
            raise row_too_long(at_line(name, number))
        yield line


def size(stream: IO[bytes], name: str, most: int = WHOLE_BYTES) -> int:
    """The size once unpacked. Unpacking stops just past `most`."""
    try:
        packed = isinstance(stream, gzip.GzipFile)
        end = stream.seek(most + 1) if packed else stream.seek(0, io.SEEK_END)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged(name, tr("gzip file"), error) from None
    stream.seek(0)
    return end


def damaged(name: str, kind: str, error: BaseException) -> KijunError:
    """The error for a file that a library could not read as a `kind`."""
    cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return KijunError(
        tr("{name} is not a readable {kind}: {cause}.", name=name, kind=kind, cause=cause),
        tr("Save or export it again."),
    )
