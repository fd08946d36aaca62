"""Cells: JSON as other programs write it, any value as text, and a spreadsheet's changes."""

from __future__ import annotations

import ast
import json
import math
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from kijun.errors import KijunError
from kijun.files import streams
from kijun.i18n import tr
from kijun.lazy import pl
from kijun.records import json_text
from kijun.records.criteria import fold

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_STRING_AND_GAP = re.compile(rf"""({_STRING})(\s+(?=['"]))?""")

_NOT_LETTERS = re.compile(r"_x000d_|\\[nrt]|[\W_]")
_ERROR = re.compile(r"#[A-Z/0]+[?!]?|Err:\d+")  # text that began like a formula
_MARKED_CUT = re.compile(r"(\.\.\.|…|\[(cut: |省略：).*\])$")  # a sheet marks it in either language
_CELL_LIMITS = (255, 32_767, 50_000)  # old and new Excel, and Google Sheets
_VALUE = re.compile(  # a number, date or time, which a spreadsheet rewrites in its own format
    r"(?=.*\d)([\d\W年月日時分tze]|[ap]m|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec){1,40}"
)


def parse_json(text: str | bytes, place: str) -> Any:
    """Parse JSON, and Python's dialect of it: NaN is null, and half a character is U+FFFD."""
    try:
        return json_text.loads(text)
    except json_text.NotJson:
        pass
    try:
        return plain(json.loads(text), place)
    except RecursionError:
        raise streams.too_deep(place) from None
    except ValueError as error:
        raise KijunError(
            tr("{place} is not valid JSON: {error}.", place=place, error=error),
            tr("Correct it there."),
        ) from None


def parse_nested(text: str, place: str) -> Any:
    """The list or object that a cell spells, in JSON or as pandas writes one; or else the text."""
    inner = text.strip()
    if inner[:1] + inner[-1:] not in ("[]", "{}"):
        return text
    with suppress(json_text.NotJson):
        return json_text.loads(inner)
    # A numpy array is written without commas, and Python would join its strings into one.
    source = _STRING_AND_GAP.sub(lambda found: found[1] + ("," if found[2] else ""), inner)
    faults = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
    with suppress(*faults), warnings.catch_warnings(action="ignore"):
        if isinstance(value := ast.literal_eval(source), list | dict):
            return plain(value, place)
    return text


def plain(value: Any, place: str, depth: int = 0) -> Any:
    """`value` in JSON's own types, whatever library made it."""
    if depth > streams.NESTING:
        raise streams.too_deep(place)
    match value:
        case str():
            return str(value) if value.isascii() else _whole_characters(value)
        case None | bool():
            return value
        case int():
            return value if -(2**63) <= value < 2**64 else str(value)
        case float():
            return float(value) if math.isfinite(value) else None
        case dict():
            return {plain(str(k), place): plain(v, place, depth + 1) for k, v in value.items()}
        case list() | tuple():
            return [plain(item, place, depth + 1) for item in value]
        case date():
            return value.isoformat()
        case bytes():
            return value.decode(errors="replace")
    return plain(value.tolist(), place, depth + 1) if hasattr(value, "tolist") else str(value)


def typed(value: Any, place: str) -> str | None:
    """A cell as text. A whole number has no ".0", whichever type a program gave it."""
    value = plain(value, place)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return json_text.dumps(value).decode()


def typed_alike(values: Sequence[Any]) -> pl.Series | None:
    """`typed` for a whole column at once, where its values are all of one simple type."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 or not kinds <= {str, int, bool, float}:
        return None
    if kinds == {float}:
        numbers = pl.Series(values, dtype=pl.Float64).fill_nan(None)
        return numbers.cast(pl.String).str.strip_suffix(".0")
    types = {str: pl.String, int: pl.Int64, bool: pl.Boolean}
    return pl.Series(values, dtype=types[kinds.pop() if kinds else str]).cast(pl.String)


def _whole_characters(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(text)


def same_text(cell: str, stored: Any) -> bool:
    """Whether a spreadsheet's cell still shows the stored text.

    Spacing, case, width and punctuation do not count, nor does the end of a cut cell.
    """
    if not isinstance(stored, str):
        try:
            return bool(json_text.loads(cell) == stored)
        except json_text.NotJson:  # each program writes a list or an object in its own way
            return True
    if cell == stored or _ERROR.fullmatch(cell):
        return True
    if _VALUE.fullmatch(fold(cell)) and _VALUE.fullmatch(fold(stored)):
        with suppress(ValueError):
            return math.isclose(float(cell), float(stored), rel_tol=1e-5)
        return True
    shown, whole = _letters(_MARKED_CUT.sub("", cell)), _letters(_MARKED_CUT.sub("", stored))
    if _MARKED_CUT.search(cell) or any(0.98 <= len(cell) / most <= 1 for most in _CELL_LIMITS):
        whole = whole[: len(shown)]
    return shown == whole or _lost_in_encoding(cell.count("?") - stored.count("?"), shown, whole)


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", fold(text))


def _lost_in_encoding(marks: int, shown: str, whole: str) -> bool:
    """Whether the texts differ only by characters that a legacy encoding turned into `?`."""
    present = set(shown)
    kept = "".join(letter for letter in whole if letter.isascii() or letter in present)
    return kept == shown and len(whole) - len(kept) <= marks
