"""The rows of a CSV-like text or of a workbook's sheet, and which of them is the header."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from kijun.errors import KijunError
from kijun.files import streams
from kijun.files.columns import key
from kijun.i18n import tr
from kijun.render.figures import listed

Row = Sequence[str]
TOP = 50  # a header lies within this many rows
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]*>""")


def find_header(top: Sequence[Row], expected: Collection[str]) -> int:
    """The first row with the most of the expected names, among those wide enough to be no title."""
    widths = [_width(row) for row in top]
    wide = max(widths, default=0) / 2
    return max(
        range(len(top)), key=lambda i: (_known(top[i], expected), widths[i] > wide), default=0
    )


def delimited_rows(lines: Iterator[str], name: str, expected: Collection[str]) -> Iterator[Row]:
    """The rows of a CSV-like text, cut by the separator that gives the likeliest header."""
    csv.field_size_limit(max(csv.field_size_limit(), streams.ROW_CHARACTERS))
    top = list(islice(lines, TOP))
    delimiter = max(",\t;|", key=lambda candidate: _fit(top, candidate, expected))
    # Spaces after a separator belong to the text, unless the header has them too.
    spaced = _header(top, delimiter, expected)[0][1:]
    skip, done = bool(spaced) and all(cell.startswith(" ") for cell in spaced), 0
    try:
        rows = csv.reader(
            chain(top, lines), delimiter=delimiter, skipinitialspace=skip, strict=True
        )
        for row in rows:
            yield row
            done += 1
    except csv.Error as error:
        place = streams.at_row(name, done + 1)
        if "field limit" in str(error):
            raise streams.row_too_long(place) from None
        raise KijunError(
            tr(
                "{place} has a quote that is not closed, or text after a closing quote.",
                place=place,
            ),
            tr('Put the whole cell in quotes, and write each quote inside it twice: "a ""b"" c".'),
        ) from None


def sheet_rows(workbook: bytes, name: str, sheet: str | None) -> Iterator[Row]:
    """The rows of a workbook's one visible sheet, or of the sheet that is named."""
    import fastexcel

    try:
        _require_small(workbook, name)
        reader = fastexcel.read_excel(workbook)
        titles = [t for t in reader.sheet_names if sheet is None or key(t) == key(sheet)]
        loaded = [
            reader.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in titles
        ]
        shown = [s for s in loaded if sheet or (s.width and s.visible == "visible")]
        frames = [found.to_polars() for found in shown[:1]]
    except (KijunError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a damaged workbook can make the Rust reader panic
        raise streams.damaged(name, tr("xlsx workbook"), error) from None
    if len(shown) > 1 or not titles:
        sheets = listed(reader.sheet_names, 20)
        if titles:
            problem = tr("{name} has several sheets: {sheets}.", name=name, sheets=sheets)
        else:
            problem = tr(
                "{name} has no sheet {sheet!r}. Its sheets are: {sheets}.",
                name=name,
                sheet=sheet,
                sheets=sheets,
            )
        raise KijunError(problem, tr("Choose one with --sheet NAME."))
    for frame in frames:
        yield from frame.fill_null("").iter_rows()


def _require_small(workbook: bytes, name: str) -> None:
    """Refuse a huge workbook. A sheet is held as one rectangle, so one far-off cell counts."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise KijunError(
                tr("{name} is a ZIP archive, but no xlsx workbook.", name=name),
                tr("Save it as xlsx or CSV. For an Inspect log, use `kijun add export`."),
            )
        unpacked = sum(part.file_size for part in archive.infolist())
        streams.require_fits_in_memory(unpacked, name)
        streams.require_modest_packing(name, len(workbook), unpacked)
        for part in (part for part in archive.namelist() if part.endswith(".xml")):
            width = height = 0
            with archive.open(part) as xml:
                while chunk := xml.read(4 * streams.MB):
                    if cells := _FILLED_CELL.findall(chunk):
                        letters, rows = map(set, zip(*cells, strict=True))
                        width = max(width, *map(_column_number, letters))
                        height = max(height, *map(int, rows))
            if width * height > streams.SHEET_CELLS:
                raise streams.too_large(
                    name, tr("{limit:,} cells, empty ones included", limit=streams.SHEET_CELLS)
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))


def _fit(top: Iterable[str], delimiter: str, expected: Collection[str]) -> tuple[int, int]:
    """How well `delimiter` cuts these lines: by the header that it gives."""
    header, alike = _header(top, delimiter, expected)
    return _known(header, expected), alike if len(header) > 1 else 0


def _header(top: Iterable[str], delimiter: str, expected: Collection[str]) -> tuple[Row, int]:
    """The header, and how many of these lines are as wide."""
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(top, delimiter=delimiter))
    header = rows[find_header(rows, expected)] if rows else []
    return header, sum(len(row) == len(header) for row in rows)


def _known(row: Row, expected: Collection[str]) -> int:
    return len({key(cell) for cell in row[: streams.COLUMNS] if len(cell) < 200} & set(expected))


def _width(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))
