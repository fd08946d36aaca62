"""Whether a cell holds the same text as the store, after what a spreadsheet does to text."""

import math
import re
from contextlib import suppress
from typing import Any

import orjson

from kijun.records.criteria import fold

_NOT_LETTERS = re.compile(r"_x000d_|\\[nrt]|[\W_]")
_ERROR = re.compile(r"#[A-Z/0]+[?!]?|Err:\d+")  # text that began like a formula
_MARKED_CUT = re.compile(r"(\.\.\.|…|\[cut: .*\])$")
_CELL_LIMITS = (255, 32_767, 50_000)  # old and new Excel, and Google Sheets
_VALUE = re.compile(  # a number, date or time, which a spreadsheet rewrites in its own format
    r"(?=.*\d)([\d\W年月日時分tze]|[ap]m|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec){1,40}"
)


def same_text(cell: str, stored: Any) -> bool:
    """Spacing, case, width and punctuation do not count, nor does the end of a cut cell."""
    if not isinstance(stored, str):
        try:
            return bool(orjson.loads(cell) == stored)
        except orjson.JSONDecodeError:  # each program writes a list or an object in its own way
            return True
    if cell == stored or _ERROR.fullmatch(cell):
        return True
    if _VALUE.fullmatch(fold(cell)) and _VALUE.fullmatch(fold(stored)):
        with suppress(ValueError):
            return math.isclose(float(cell), float(stored), rel_tol=1e-5)
        return True
    typed, whole = _letters(_MARKED_CUT.sub("", cell)), _letters(_MARKED_CUT.sub("", stored))
    if _MARKED_CUT.search(cell) or any(0.98 <= len(cell) / most <= 1 for most in _CELL_LIMITS):
        whole = whole[: len(typed)]
    return typed == whole or _lost_in_encoding(cell.count("?") - stored.count("?"), typed, whole)


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", fold(text))


def _lost_in_encoding(marks: int, typed: str, whole: str) -> bool:
    """A CSV file in a legacy encoding has a question mark for each character that it lacks."""
    present = set(typed)
    kept = "".join(letter for letter in whole if letter.isascii() or letter in present)
    return kept == typed and len(whole) - len(kept) <= marks
