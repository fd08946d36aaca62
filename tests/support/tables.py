"""Rows as the bytes of each format of table."""

import csv
import io
import json

import polars as pl
import xlsxwriter


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


def workbook(**sheets):
    content = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(content, options | {"default_date_format": "yyyy/m/d h:mm"}) as book:
        for title, grid in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(grid):
                sheet.write_row(number, 0, list(row))
    return content.getvalue()


def parquet(rows):
    content = io.BytesIO()
    pl.DataFrame(rows).write_parquet(content)
    return content.getvalue()


FORMATS = {
    "csv": delimited,
    "semicolons": lambda rows: delimited(rows, ";"),
    "tsv": lambda rows: delimited(rows, "\t"),
    "xlsx": lambda rows: workbook(data=[rows[0], *(row.values() for row in rows)]),
    "json": lambda rows: json.dumps(rows, indent=1).encode(),
    "jsonl": lambda rows: "\n".join(json.dumps(r, ensure_ascii=False) for r in rows).encode(),
    "parquet": parquet,
}
