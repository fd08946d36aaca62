"""Sheets for people to label, as xlsx or CSV, and the ticket that each of their rows carries."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from kijun.errors import KijunError
from kijun.records.base import digest, short
from kijun.records.criteria import Criterion
from kijun.records.ratings import Queue

TICKET = "kijun_row"
CELL_CHARACTERS = 32_000  # Excel holds 32,767 UTF-16 units in a cell
MOST_ROWS = 100_000

_HIDDEN = ("id", "criterion", TICKET)  # an id may give away the system
_NARROW = {"label": 12, "rater": 14, "step": 7, "reason": 40}
_QUEUES: dict[str, Queue] = {"r": "random", "i": "informative", "p": "production", "c": "curated"}
_TICKET = re.compile(r"k1([ripc])([0-9]{1,9})x([0-9a-f]{12})")
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_CUT = "\n[cut: too long for a cell]"


@dataclass(frozen=True, slots=True)
class Ticket:
    """Which output a row shows, and how it was drawn. No spreadsheet takes it for a number."""

    queue: Queue
    place: int  # in the draw, from 1
    code: str

    @staticmethod
    def code_of(run_digest: str, id: str) -> str:
        return short(digest([run_digest, id]))

    @classmethod
    def read(cls, text: str) -> Self | None:
        found = _TICKET.fullmatch(text.lower())
        return cls(_QUEUES[found[1]], int(found[2]), found[3]) if found else None

    @property
    def swapped(self) -> bool:
        """Whether the row shows a pair's stored B as its A."""
        return int(self.code, 16) % 2 == 1

    def __str__(self) -> str:
        return f"k1{self.queue[0]}{self.place}x{self.code}"


def require_new(path: Path) -> None:
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise KijunError(f"{path} is neither xlsx nor CSV.", "End its name in .xlsx or .csv.")
    if path.exists():
        raise KijunError(f"{path} already exists, and may hold labels.", "Give another file name.")


def write_sheet(path: Path, rows: Sequence[Mapping[str, str]], criterion: Criterion) -> int:
    """Returns how many cells had to be cut."""
    grid = [list(rows[0]), *([_fitted(text) for text in row.values()] for row in rows)]
    content = _csv(grid) if path.suffix.lower() == ".csv" else _xlsx(grid, criterion)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)
    return sum(text.endswith(_CUT) for row in grid for text in row)


def _fitted(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_CHARACTERS:
        return text
    return units[: 2 * CELL_CHARACTERS].decode("utf-16-le", "ignore") + _CUT


def _csv(grid: list[list[str]]) -> bytes:
    """Excel needs the BOM to read UTF-8, and the apostrophe to leave a formula as text."""
    text = io.StringIO()
    guarded = ([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in grid)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(guarded)
    return text.getvalue().encode("utf-8-sig")


def _xlsx(grid: list[list[str]], criterion: Criterion) -> bytes:
    import xlsxwriter

    content, header = io.BytesIO(), grid[0]
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("labels")
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#EEEEEE"})
        title = _fitted(f"{criterion.question}  ({' / '.join(criterion.labels)})")
        sheet.write_string(0, 0, title, book.add_format({"bold": True, "font_size": 13}))
        for at, name in enumerate(header):
            sheet.set_column(at, at, _NARROW.get(name, 55), text, {"hidden": name in _HIDDEN})
        for number, row in enumerate(grid, 1):
            for at, cell in enumerate(row):
                if cell:
                    _write_text(sheet, number, at, cell, heading if number == 1 else text)
        label, choices = header.index("label"), ",".join(criterion.labels)
        # Excel keeps a menu as one short string with commas between its entries.
        if len(choices) < 255 and not re.search(r'[",]', "".join(criterion.labels)):
            menu = {"validate": "list", "source": list(criterion.labels), "error_type": "warning"}
            sheet.data_validation(2, label, len(grid), label, menu)
        sheet.freeze_panes(2, 0)
    return content.getvalue()


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    """xlsxwriter would copy text in `<r>...</r>` into the file as markup."""
    sheet.write_string(row, column, text + " " * text.endswith("</r>"), style)
