"""Sheets for people to label, as xlsx or CSV, and the code that each of their rows carries."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records.base import digest, short
from kijun.records.criteria import Criterion
from kijun.records.ratings import Queue

ROW_CODE = "kijun_row"
CELL_CHARACTERS = 32_000  # Excel holds 32,767 UTF-16 units in a cell
MOST_ROWS = 100_000

_HIDDEN = ("id", "criterion", ROW_CODE)  # an id may give away the system
_NARROW = {"rater": 14, "step": 7, "reason": 40}
_QUEUES: dict[str, Queue] = {queue[0]: queue for queue in get_args(Queue)}
_ROW_CODE = re.compile(r"k1([ripcs])([0-9]{1,9})x([0-9a-f]{12})")
FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_CUT = "\n" + tr("[cut: too long for a cell]")  # `same_text` knows it in either language


@dataclass(frozen=True, slots=True)
class RowCode:
    """Says which output a sheet's row shows, and how it was drawn. It never reads as a number."""

    queue: Queue
    place: int  # in the draw, from 1
    output: str  # a short digest of the run and the output's id

    @staticmethod
    def digest_of(run_digest: str, id: str) -> str:
        return short(digest([run_digest, id]))

    @classmethod
    def read(cls, text: str) -> Self | None:
        found = _ROW_CODE.fullmatch(text.lower())
        return cls(_QUEUES[found[1]], int(found[2]), found[3]) if found else None

    @property
    def swapped(self) -> bool:
        """Whether the row shows a pair's stored B as its A."""
        return int(self.output, 16) % 2 == 1

    def __str__(self) -> str:
        return f"k1{self.queue[0]}{self.place}x{self.output}"


def label_column(criterion: str) -> str:
    """The header of a criterion's labels, in a sheet that asks several."""
    return f"label:{criterion}"


def require_new(path: Path) -> None:
    """Refuse a path that is taken, or that names neither xlsx nor CSV."""
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise KijunError(
            tr("{path} is neither xlsx nor CSV.", path=path), tr("End its name in .xlsx or .csv.")
        )
    if path.exists():
        raise KijunError(
            tr("{path} already exists, and may hold labels.", path=path),
            tr("Give another file name."),
        )


def write_sheet(
    path: Path, rows: Sequence[Mapping[str, str]], asked: Mapping[str, Criterion]
) -> int:
    """Write the rows as xlsx or CSV, and return how many cells had to be cut.

    `asked` gives the criterion of each column that takes labels.
    """
    grid = [list(rows[0]), *([fitted(text) for text in row.values()] for row in rows)]
    content = _csv(grid) if path.suffix.lower() == ".csv" else _xlsx(grid, asked)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
    return sum(text.endswith(str(_CUT)) for row in grid for text in row)


def fitted(text: str) -> str:
    """The text, cut where a cell cannot hold it."""
    if 2 * len(text) <= CELL_CHARACTERS:  # a character is one unit of UTF-16, or two
        return text
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_CHARACTERS:
        return text
    return units[: 2 * CELL_CHARACTERS].decode("utf-16-le", "ignore") + str(_CUT)


def _csv(grid: list[list[str]]) -> bytes:
    """The grid as CSV. Excel needs the BOM for UTF-8, and an apostrophe before a formula."""
    text = io.StringIO()
    guarded = ([f"'{cell}" if FORMULA.match(cell) else cell for cell in row] for row in grid)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(guarded)
    return text.getvalue().encode("utf-8-sig")


def _xlsx(grid: list[list[str]], asked: Mapping[str, Criterion]) -> bytes:
    import xlsxwriter

    content, header = io.BytesIO(), grid[0]
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("labels")
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#EEEEEE"})
        questions = {name: f"{c.question}  ({' / '.join(c.labels)})" for name, c in asked.items()}
        title = fitted(
            questions.get("label") or "    ".join(f"[{n}] {q}" for n, q in questions.items())
        )
        sheet.write_string(0, 0, title, book.add_format({"bold": True, "font_size": 13}))
        for at, name in enumerate(header):
            width = max(12, len(name) + 2) if name in asked else _NARROW.get(name, 55)
            sheet.set_column(at, at, width, text, {"hidden": name in _HIDDEN})
        for number, row in enumerate(grid, 1):
            for at, cell in enumerate(row):
                if cell:
                    write_text(sheet, number, at, cell, heading if number == 1 else text)
        for name, criterion in asked.items():
            at, labels = header.index(name), list(criterion.labels)
            # Excel keeps a menu as one short string with commas between its entries.
            if len(",".join(labels)) < 255 and not re.search(r'[",]', "".join(labels)):
                menu = {"validate": "list", "source": labels, "error_type": "warning"}
                sheet.data_validation(2, at, len(grid), at, menu)
        sheet.freeze_panes(2, 0)
    return content.getvalue()


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    """Write a cell as text. xlsxwriter would copy text in `<r>...</r>` as markup."""
    sheet.write_string(row, column, f"{text} " if text.endswith("</r>") else text, style)
