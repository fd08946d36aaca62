"""Any source as a stream of pages: up to a thousand rows, held by column.

Every reader of tables starts here, so each format is understood in one place.
"""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

from kijun.errors import KijunError
from kijun.files import columns, streams
from kijun.files.derived import ContentIds, nested_values
from kijun.files.grids import TOP, Row, delimited_rows, find_header, sheet_rows
from kijun.files.options import OpenFile, PandasFrame, ReadOptions, Source
from kijun.files.values import parse_json, typed, typed_alike
from kijun.i18n import sentences, tr
from kijun.lazy import pl
from kijun.records import json_text
from kijun.records.criteria import fold

PAGE = 1000


@dataclass(frozen=True)
class Page:
    """Up to `PAGE` rows of a table, held by column."""

    source: str
    rows: Sequence[int]  # each row's number, as an editor or a spreadsheet shows it
    cells: Mapping[str, Sequence[Any]]
    options: ReadOptions
    spreadsheet: bool = False  # so an id may have been turned into a number

    def at(self, row: int) -> str:
        return streams.at_row(self.source, row)

    def find(self, name: str) -> str | None:
        """The file's own name for a column. A slice counts as a column."""
        own = columns.find(name, self.cells, self.options)
        return own or columns.find(name, self.slice_names, self.options)

    def texts(self, column: str) -> pl.Series:
        """A column's or a slice's cells as text."""
        values = self.cells.get(column) or [slices.get(column) for slices in self.slices]
        with suppress(UnicodeError, OverflowError, TypeError):
            if (quick := typed_alike(values)) is not None:
                return quick
        cells = zip(values, map(self.at, self.rows), strict=True)
        return pl.Series([typed(*cell) for cell in cells], dtype=pl.String)

    @cached_property
    def slices(self) -> list[dict[str, str]]:
        column = columns.find("slices", self.cells, self.options)
        given = self.cells[column] if column else [None] * len(self.rows)
        return [self._slices(*cell) for cell in zip(self.rows, given, strict=True)]

    @cached_property
    def slice_names(self) -> list[str]:
        if columns.find("slices", self.cells, self.options) is None:
            return []
        return list(dict.fromkeys(chain.from_iterable(self.slices)))

    def _slices(self, row: int, given: Any) -> dict[str, str]:
        if not given:
            return {}
        place = self.at(row) + ": slices"
        if isinstance(given, str):
            given = parse_json(given.strip() or "{}", place)
        if not isinstance(given, dict):
            raise KijunError(
                tr("{place} is not an object.", place=place),
                tr('Write it as {{"language": "ja"}}.'),
            )
        texts = {str(name): (typed(value, place) or "").strip() for name, value in given.items()}
        return {name: text for name, text in texts.items() if text}


def accepted_values(where: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """`--where`, by column. Values are compared folded."""
    accepted: dict[str, set[str]] = {}
    for name, value in where:
        accepted.setdefault(name, set()).add(fold(value))
    return accepted


def nothing_kept(source: str, where: Sequence[tuple[str, str]], detail: str = "") -> KijunError:
    """The error for a `--where` that matches no row."""
    flags = " ".join(f"--where {name}={value}" for name, value in where)
    return KijunError(
        sentences(tr("No row of {source} matches {flags}.", source=source, flags=flags), detail),
        tr("Check the values."),
    )


def read_pages(
    source: Source, options: ReadOptions, expected: Iterable[str], with_ids: bool = False
) -> Iterator[Page]:
    """Read a source page by page. The `expected` columns tell a header from a title.

    They may be dotted paths into nested cells. `with_ids` gives ids to a table that has none.
    """
    name, empty = streams.name_of(source), True
    sought = [*expected, *options.columns, *dict(options.where)]
    spellings = dict.fromkeys(s for column in sought for s in columns.spellings(column, options))
    ids = ContentIds(options)
    for page in _Reader(name, options, {*map(columns.key, spellings)} - {""}).pages(source):
        if page.rows and page.rows[-1] > streams.ROWS:
            raise streams.too_many_rows(name)
        if page.rows:
            cells = {**page.cells, **nested_values(page.cells, spellings, name)}
            if empty:  # the first page decides for all
                with_ids = with_ids and ids.suit(cells)
            if with_ids:
                cells |= ids.of(cells, len(page.rows), name)
            empty = False
            yield replace(page, cells=cells)
    if empty:
        raise KijunError(
            tr("{name} has no rows.", name=name),
            tr("Check that it is the right file, and complete."),
        )


@dataclass(frozen=True, slots=True)
class _Reader:
    """Turns each kind of source into pages."""

    name: str
    options: ReadOptions
    expected: Collection[str]

    def pages(self, source: Source) -> Iterator[Page]:
        if isinstance(source, str | Path):
            with streams.opened(source) as stream:
                yield from self._file(stream)
        elif isinstance(source, OpenFile):
            yield from self._file(source.stream)
        elif isinstance(source, pl.DataFrame | pl.LazyFrame):
            yield from self._frame(source.lazy())
        elif isinstance(source, PandasFrame):
            frame = source.reset_index() if source.index.name else source
            records = frame.astype(object).where(frame.notna(), None).to_dict("records")
            yield from self._records(enumerate(records, 1))
        elif isinstance(source, Iterable) and not isinstance(source, Mapping):
            yield from self._records(enumerate(source, 1))
        else:
            raise KijunError(
                tr("A {type} cannot be read as a table.", type=type(source).__name__),
                tr("Give a path, a pandas or Polars frame, or a list of dicts."),
            )

    def _file(self, stream: IO[bytes]) -> Iterator[Page]:
        first = streams.head(stream)
        if first.startswith(streams.ZIP):
            workbook = streams.whole(stream, self.name)
            yield from self._grid(sheet_rows(workbook, self.name, self.options.sheet))
        elif first.startswith(streams.PARQUET):
            yield from self._parquet(stream)
        elif streams.holds_json(stream, self.name, self.options.encoding):
            yield from self._records(json_values(stream, self.name, self.options.encoding))
        else:
            with streams.decoded(stream, self.name, self.options.encoding) as text:
                lines = streams.lines(text, self.name)
                yield from self._grid(delimited_rows(lines, self.name, self.expected))

    def _parquet(self, stream: IO[bytes]) -> Iterator[Page]:
        on_disk = isinstance(stream, io.BufferedReader)
        try:
            yield from self._frame(
                pl.scan_parquet(stream if on_disk else streams.whole(stream, self.name))
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise streams.damaged(self.name, tr("Parquet file"), error) from None

    def _frame(self, frame: pl.LazyFrame) -> Iterator[Page]:
        # As text first, a 32-bit 0.7 stays 0.7 and does not fall below a threshold.
        exact = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))
        done = 0
        for part in exact.collect_batches(chunk_size=PAGE):
            yield self._page(range(done + 1, done + part.height + 1), part.to_dict(as_series=False))
            done += part.height

    def _records(self, numbered: Iterator[tuple[int, Any]]) -> Iterator[Page]:
        while page := list(islice(numbered, PAGE)):
            if row := next((n for n, record in page if not isinstance(record, dict)), None):
                raise KijunError(
                    tr("{source}, row {row} is not an object.", source=self.name, row=row),
                    tr('Each row needs named columns, as in {{"id": "1", "label": "pass"}}.'),
                )
            rows, records = zip(*page, strict=True)
            names = dict.fromkeys(chain.from_iterable(records))
            self._require_narrow(names)
            yield self._page(rows, {str(n): [record.get(n) for record in records] for n in names})

    def _grid(self, grid: Iterator[Row]) -> Iterator[Page]:
        top = list(islice(grid, TOP))
        above = find_header(top, self.expected)
        header = [cell.strip() for cell in top[above]] if top else []
        self._require_narrow(list(filter(None, header)))
        if twice := [name for name, n in Counter(filter(None, header)).items() if n > 1]:
            raise KijunError(
                tr(
                    "{source} has more than one column named {column!r}.",
                    source=self.name,
                    column=twice[0],
                ),
                tr("Rename one of them."),
            )
        body, done = chain(top[above + 1 :], grid), above + 1
        while page := list(islice(body, PAGE)):
            filled = {n: row for n, row in enumerate(page, done + 1) if "".join(row).strip()}
            if (done := done + len(page)) > streams.ROWS:
                raise streams.too_many_rows(self.name)
            if max(map(len, page)) > len(header):
                filled = {n: self._trimmed(n, row, len(header)) for n, row in filled.items()}
            across = zip_longest(header, *filled.values(), fillvalue="")
            cells = {column[0]: column[1:] for column in across if column[0]}
            yield Page(self.name, list(filled), cells, self.options, spreadsheet=True)

    def _trimmed(self, number: int, row: Row, width: int) -> Row:
        if "".join(row[width:]).strip():
            raise KijunError(
                tr(
                    "{source}, row {number} has {cells} cells, and the header has {width}.",
                    source=self.name,
                    number=number,
                    cells=len(row),
                    width=width,
                ),
                tr("Put quotes around a text that holds the separator, or name the extra column."),
            )
        return row[:width]

    def _page(self, rows: Sequence[int], cells: Mapping[str, Sequence[Any]]) -> Page:
        self._require_narrow(cells)
        return Page(self.name, rows, cells, self.options)

    def _require_narrow(self, names: Collection[Any]) -> None:
        if len(names) > streams.COLUMNS:
            raise streams.too_large(self.name, tr("{limit:,} columns", limit=streams.COLUMNS))


def json_values(stream: IO[bytes], name: str, encoding: str) -> Iterator[tuple[int, Any]]:
    """The lines of JSON Lines, or the items of one JSON array, each with its number."""
    with streams.decoded(stream, name, encoding) as text:
        by_line = _starts_with_whole_object(text)
        text.seek(0)
        if by_line:
            for number, line in enumerate(streams.lines(text, name), 1):
                if number > streams.ROWS:
                    raise streams.too_many_rows(name)
                try:
                    yield number, json_text.loads(line)
                except json_text.NotJson:
                    if line.strip():
                        yield number, parse_json(line.rstrip(), streams.at_row(name, number))
            return
        streams.require_fits_in_memory(streams.size(stream, name), name)
        text.seek(0)
        document = parse_json(text.read(), name)
    yield from enumerate(document if isinstance(document, list) else [document], 1)


def _starts_with_whole_object(text: IO[str]) -> bool:
    """Whether the first line is an object by itself, and so no part of a longer document."""
    start = text.read(streams.MB).lstrip()
    line, broken, _ = start.replace("\r", "\n").partition("\n")
    return line.startswith("{") and (not broken or line.rstrip().endswith("}"))
