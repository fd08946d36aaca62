"""Cells: JSON as other programs write it, and any value as the text that was typed."""

import json
import math
from collections.abc import Sequence
from datetime import date
from typing import Any

import orjson
import polars as pl

from kijun.errors import KijunError
from kijun.files import limits

_TYPES = {str: pl.String, int: pl.Int64, bool: pl.Boolean}


def parse_json(text: str | bytes, place: str) -> Any:
    """Python's own dialect is read too: NaN is null, and half a character is U+FFFD."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        return plain(json.loads(text), place)
    except RecursionError:
        raise limits.too_deep(place) from None
    except ValueError as error:
        raise KijunError(f"{place} is not valid JSON: {error}.", "Correct it there.") from None


def plain(value: Any, place: str, depth: int = 0) -> Any:
    """`value` in JSON's own types, whatever library made it."""
    if depth > limits.NESTING:
        raise limits.too_deep(place)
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
    return orjson.dumps(value).decode()


def typed_alike(values: Sequence[Any]) -> pl.Series | None:
    """`typed` for a whole column at once, where its values are all of one simple type."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 or not kinds <= {*_TYPES, float}:
        return None
    if kinds == {float}:
        numbers = pl.Series(values, dtype=pl.Float64).fill_nan(None)
        return numbers.cast(pl.String).str.strip_suffix(".0")
    return pl.Series(values, dtype=_TYPES[kinds.pop() if kinds else str]).cast(pl.String)


def _whole_characters(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(text)
