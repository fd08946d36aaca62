"""Rows of text under a header that has to be found: CSV, TSV and xlsx."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from kijun.errors import KijunError
from kijun.files import limits
from kijun.files.columns import key, listed
from kijun.files.streams import damaged, require_fits_in_memory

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
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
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
        place = f"{name}, row {done + 1}"
        if "field limit" in str(error):
            raise limits.row_too_long(place) from None
        raise KijunError(
            f"{place} has a quote that is not closed, or text after a closing quote.",
            'Put the whole cell in quotes, and write each quote inside it twice: "a ""b"" c".',
        ) from None


def sheet_rows(workbook: bytes, name: str, sheet: str | None) -> Iterator[Row]:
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
        raise damaged(name, "xlsx workbook", error) from None
    if len(shown) > 1 or not titles:
        problem = "has several sheets" if titles else f"has no sheet {sheet!r}. Its sheets are"
        raise KijunError(
            f"{name} {problem}: {listed(reader.sheet_names, 20)}.", "Choose one with --sheet NAME."
        )
    for frame in frames:
        yield from frame.fill_null("").iter_rows()


def _require_small(workbook: bytes, name: str) -> None:
    """The reader holds a sheet as one rectangle, so a single far-off cell can fill the memory."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise KijunError(
                f"{name} is a ZIP archive, but no xlsx workbook.",
                "Save it as xlsx or CSV. For an Inspect log, use `kijun add export`.",
            )
        unpacked = sum(part.file_size for part in archive.infolist())
        require_fits_in_memory(unpacked, name)
        limits.require_modest_packing(name, len(workbook), unpacked)
        for part in (part for part in archive.namelist() if part.endswith(".xml")):
            width = height = 0
            with archive.open(part) as xml:
                while chunk := xml.read(4 * limits.MB):
                    if cells := _FILLED_CELL.findall(chunk):
                        letters, rows = map(set, zip(*cells, strict=True))
                        width = max(width, *map(_column_number, letters))
                        height = max(height, *map(int, rows))
            if width * height > limits.SHEET_CELLS:
                raise limits.too_large(name, f"{limits.SHEET_CELLS:,} cells, empty ones included")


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
    return len({key(cell) for cell in row[: limits.COLUMNS] if len(cell) < 200} & set(expected))


def _width(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))
