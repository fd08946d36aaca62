"""A whole table in memory, as text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import polars as pl

from kijun.errors import KijunError
from kijun.files import columns
from kijun.files.options import ReadOptions, Source
from kijun.files.pages import Page, accepted_values, nothing_kept, read_pages
from kijun.files.streams import at_row, name_of
from kijun.i18n import sentences, tr
from kijun.records.criteria import fold
from kijun.render.figures import listed

ROW = "#row"
_VERBATIM = ("reason", "raw")

Derive = Callable[[Page], Mapping[str, pl.Series]]  # further columns, worked out from a page


@dataclass(frozen=True, slots=True)
class TextTable:
    """A user's table, as text.

    `frame` has `ROW`, and each column that was found under the name that it was asked by.
    Cells are text as typed, less their outer spaces. An empty cell is null.
    """

    name: str
    frame: pl.DataFrame
    headers: dict[str, str]  # the file's own name for each column of `frame`
    available: tuple[str, ...]  # every column of the file
    options: ReadOptions
    spreadsheet: bool

    def __contains__(self, column: str) -> bool:
        return column in self.headers

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                raise columns.not_found(self.name, name, self.available, self.options)

    def where(self, kept: pl.Series | pl.Expr) -> Self:
        return replace(self, frame=self.frame.filter(kept))

    def with_columns(self, **added: pl.Series | pl.Expr) -> Self:
        return replace(self, frame=self.frame.with_columns(**added))

    def require_filled(self, column: str, fix: str) -> None:
        self.refuse(
            pl.col(column).is_null(), column, lambda cell: tr("{cell} is empty.", cell=cell), fix
        )

    def refuse_labels(self, wrong: pl.Series | pl.Expr, column: str, fix: str) -> None:
        """Refuse the first row that is `wrong`, as holding an unknown label."""
        self.refuse(wrong, column, lambda cell: tr("{cell} is not a known label.", cell=cell), fix)

    def refuse(
        self, wrong: pl.Series | pl.Expr, column: str, problem: Callable[[str], str], fix: str
    ) -> None:
        """Raise for the first row that is `wrong`, if any. `problem` is given its cell to name."""
        rows = self.frame.filter(wrong)
        if rows.height:
            header, value = self.headers[column], rows[column][0]
            cell = header if value is None else f"{header} {value[:80]!r}"
            more = tr("Rows like it: {n:,}.", n=rows.height) if rows.height > 1 else None
            place = at_row(self.name, rows[ROW][0])
            raise KijunError(sentences(place + ": " + problem(cell), more), fix)


def read_table(
    source: Source,
    options: ReadOptions,
    required: Sequence[str],
    optional: Sequence[str] = (),
    derive: Derive | None = None,
) -> TextTable:
    """The named columns, in the rows that `options.where` keeps."""
    table = read_columns(source, options, [*required, *optional, *dict(options.where)], (), derive)
    table.require(*required, *dict(options.where))
    return narrowed(table, options.where)


def read_columns(
    source: Source,
    options: ReadOptions,
    names: Sequence[str],
    all_without: Sequence[str] = (),
    derive: Derive | None = None,
    with_ids: bool = False,
) -> TextTable:
    """Those of the named columns that the file has, in every row.

    Where it has none of the columns in `all_without`, its other columns are read too.
    """
    parts, headers, available, spreadsheet = [], dict[str, str](), dict[str, None](), False
    for page in read_pages(source, options, names, with_ids):
        found = {name: own for name in names if (own := page.find(name))}
        if all_without and found.keys().isdisjoint(all_without):
            found |= {own: own for own in page.cells if own not in (*found, *found.values(), ROW)}
        cells = {name: page.texts(own) for name, own in found.items()}
        cells |= derive(page) if derive else {}
        parts.append(pl.DataFrame({ROW: pl.Series(page.rows, dtype=pl.Int64), **cells}))
        headers |= found
        available |= dict.fromkeys(chain(page.cells, page.slice_names))
        spreadsheet = page.spreadsheet
    whole = pl.concat(parts, how="diagonal").rechunk()
    frame = whole.with_columns(_tidy(whole[name]) for name in headers)
    table = TextTable(name_of(source), frame, headers, tuple(available), options, spreadsheet)
    table.require(*(name for name in names if options.columns.get(name)))
    for name in (*options.reversed, *options.not_reversed):
        if name not in table and not columns.find(name, available, options):
            raise columns.not_found(table.name, name, available, options)
    return table


def narrowed(table: TextTable, where: Sequence[tuple[str, str]]) -> TextTable:
    """The table with only the rows that match `where`."""
    frame = table.frame
    for name, accepted in accepted_values(where).items():
        cells = frame[name].fill_null("")
        frame = frame.filter(cells.is_in([v for v in cells.unique() if fold(v) in accepted]))
        if frame.is_empty():
            values = listed(cells.unique().sort().str.head(80).to_list() or [""])
            raise nothing_kept(
                table.name, where, tr("{name} is {values}.", name=name, values=values)
            )
    return replace(table, frame=frame)


def _tidy(cells: pl.Series) -> pl.Series:
    stripped = cells.str.strip_chars()
    return (cells if cells.name in _VERBATIM else stripped).set(
        (stripped == "").fill_null(False), None
    )
