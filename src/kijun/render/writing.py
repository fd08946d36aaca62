"""What the writers of all formats share."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from kijun.i18n import tr
from kijun.render.blocks import Cell, Chart, Diff, Excerpt, Figure, Table

_CODE = re.compile(r"`([^`\n]+)`")
# These drive a terminal, reorder the text around them, or cannot be written in XML or UTF-8.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_BREAK = re.compile(r"\r\n|[\u2028\u2029]")


def visible(text: str) -> str:
    """`text` with one kind of line break, and its control characters spelled out."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], _BREAK.sub("\n", str(text)))


def one_line(text: str) -> str:
    return visible(text).replace("\n", " ").replace("\t", " ")


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def spans(sentence: str) -> Iterator[tuple[str, bool]]:
    """The pieces of a sentence, and whether each stood in backticks."""
    for place, piece in enumerate(_CODE.split(one_line(sentence))):
        yield piece, place % 2 == 1


def holds_numbers(table: Table, column: int) -> bool:
    cells = [row[column] for row in table.rows if row[column] is not None]
    return bool(cells) and all(isinstance(cell, int) for cell in cells)


def rows_beyond(table: Table, shown: int) -> int:
    """How many rows a writer leaves out, if it shows at most this many."""
    return max(0, len(table.rows) - shown) + table.left_out


def without_empty_columns(table: Table) -> Table:
    filled = {i for row in table.rows for i, cell in enumerate(row) if cell not in (None, "")}
    rows = [[row[i] for i in sorted(filled)] for row in table.rows if filled]
    return replace(table, columns=[table.columns[i] for i in sorted(filled)], rows=rows)


def as_table(chart: Chart) -> Table:
    """A chart for formats that cannot draw. The newest period comes first."""
    notes: dict[str, list[str]] = {}
    for period, mark in chart.marks:
        notes.setdefault(period, []).append(str(mark.text))
    rows: list[list[Cell]] = []
    for period, *estimates in zip(chart.periods, *chart.series.values(), strict=True):
        note = ["; ".join(notes.get(period, []))] if notes else []
        rows.append([period, *(estimate and Figure(estimate) for estimate in estimates), *note])
    columns = [tr("Period"), *chart.series, *([tr("Note")] if notes else [])]
    return Table(columns, rows[::-1], chart.title)


def captioned(excerpt: Excerpt) -> list[tuple[str, str]]:
    """An excerpt's texts under their captions, the question first."""
    asked: list[tuple[str, str]] = [(tr("Question"), excerpt.question)] if excerpt.question else []
    return [*asked, *excerpt.texts.items()]


def changed_lines(diff: Diff) -> list[str]:
    """Lines that start with "-", "+" or a space, and "@@" where some are left out."""
    before, after = (visible(text).split("\n") for text in (diff.before, diff.after))
    lines = list(difflib.unified_diff(before, after, n=2, lineterm=""))[3:]
    return ["@@" if line.startswith("@@") else line for line in lines]
