"""Writing a table of results as CSV, xlsx, JSON Lines or Parquet."""

from collections.abc import Collection
from typing import BinaryIO

import polars as pl

from kijun.errors import KijunError
from kijun.files.sheets import FORMULA, fitted, write_text
from kijun.i18n import tr
from kijun.records import json_text

FORMATS = ("csv", "xlsx", "jsonl", "parquet")  # by the ending of a file's name
_EXCEL_ROWS = 1_048_575  # below the header
_EXCEL_DIGITS = 15


def write_results(
    file: BinaryIO, format: str, table: pl.DataFrame, nested: Collection[str] = ()
) -> None:
    """Write `table`. Its `nested` columns hold JSON text, which JSON Lines gets as it was given."""
    if format == "csv":
        _csv(file, table)
    elif format == "xlsx":
        _xlsx(file, table)
    elif format == "parquet":
        table.write_parquet(file)
    else:
        for row in table.iter_rows(named=True):
            row |= {name: json_text.loads(row[name]) for name in nested if row[name]}
            file.write(json_text.dumps(row) + b"\n")


def _csv(file: BinaryIO, table: pl.DataFrame) -> None:
    """Excel needs the BOM for UTF-8, and an apostrophe before text that reads as a formula."""
    guarded = table.with_columns(pl.col(pl.String).str.replace(f"^(?:{FORMULA.pattern})", "'$0"))
    guarded.columns = [f"'{name}" if FORMULA.match(name) else name for name in table.columns]
    guarded.write_csv(file, include_bom=True, quote_style="non_numeric")


def _xlsx(file: BinaryIO, table: pl.DataFrame) -> None:
    import xlsxwriter

    if table.height > _EXCEL_ROWS:
        raise KijunError(
            tr("A sheet holds at most {n:,} rows.", n=_EXCEL_ROWS), tr("Use CSV or Parquet.")
        )
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet("results"), book.add_format({"bold": True})
        for at, column in enumerate(table.iter_columns()):
            write_text(sheet, 0, at, column.name, bold)
            for row, value in enumerate(column.to_list(), 1):
                if isinstance(value, str):
                    write_text(sheet, row, at, fitted(value), None)
                elif isinstance(value, int) and abs(value) >= 10**_EXCEL_DIGITS:
                    write_text(sheet, row, at, str(value), None)
                elif value is not None:
                    sheet.write(row, at, value)
        sheet.set_column(0, table.width - 1, 20)
        sheet.autofilter(0, 0, table.height, table.width - 1)
        sheet.freeze_panes(1, 1)
