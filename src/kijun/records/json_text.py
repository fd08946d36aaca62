"""Reading and writing JSON, in the one spelling that every stored digest depends on.

pydantic's parser and writer do the work. What they would let through, or spell in another way, is
settled here: the order of keys, the range of numbers, times, and types that JSON does not have.
"""

# not translated: like the parser's own messages, these are quoted inside Kijun's

import json
import math
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import date, time
from enum import Enum
from typing import Any
from uuid import UUID

from pydantic_core import from_json, to_json

_LEAVES = frozenset({str, bool, type(None)})
_AS_THEY_ARE = _LEAVES | {float}  # when they are written
_LEAST, _MOST = -(2**63), 2**64 - 1
_FAULT = re.compile(r"(.*) at line (\d+) column (\d+)")
_STRING_OR_NUMBER = re.compile(r'"(?:\\.|[^"\\])*+"|(-?\d[\d.eE+-]*)')

Convert = Callable[[Any], Any]


class NotJson(json.JSONDecodeError):
    """The text is not JSON. `msg` says why, and `pos` at which character."""


class Unwritable(TypeError):
    """The value has no JSON spelling."""


def loads(text: str | bytes, *, own: bool = False) -> Any:
    """The value of strict JSON, which has no NaN. An integer past 64 bits becomes a float.

    `own` says that `dumps` wrote the text, which spares the search for such numbers.
    """
    try:
        value = from_json(text, allow_inf_nan=False, cache_strings="keys")
        return value if own else _narrowed(value)
    except OverflowError:
        raise _too_large(_decoded(text)) from None
    except TypeError:  # how the parser refuses a `str` that holds half a character
        raise NotJson("it is not Unicode text", "", 0) from None
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            return _deep(text, error)
        raise _located(text, error) from None


def _refuse(value: Any) -> Any:
    raise TypeError


def dumps(
    value: Any,
    *,
    own: bool = False,
    sort: bool = False,
    indent: int | None = None,
    convert: Convert = _refuse,
) -> bytes:
    """`value` as UTF-8, with NaN as null. `convert` is given each value of an unknown type.

    `own` says that it holds only JSON's types, as all does that Kijun has read or stored. That
    spares a copy, unless the keys are to be sorted.
    """
    try:
        plain = value if own and not sort else _plain(value, sort, convert)
        return to_json(plain, indent=indent, inf_nan_mode="null")
    except TypeError as error:
        raise Unwritable(str(error)) from None
    except (ValueError, RecursionError) as error:
        halved = "surrogates" in str(error)
        raise Unwritable("it holds half a character" if halved else "it nests too deep") from None


def _narrowed(value: Any) -> Any:
    """A parsed value with its numbers in 64 bits, changed in place."""
    kind = type(value)
    if kind is dict or kind is list:
        for place, item in value.items() if kind is dict else enumerate(value):
            if type(item) not in _LEAVES:
                value[place] = _narrowed(item)
    elif kind is int and not _LEAST <= value <= _MOST:
        return float(value)
    elif kind is float and not math.isfinite(value):
        raise OverflowError
    return value


def _deep(text: str | bytes, error: ValueError) -> Any:
    """Read all that `dumps` can write, which is 254 levels. pydantic's parser stops at 201."""
    try:
        value = _narrowed(json.loads(text))
        dumps(value)
    except (ValueError, OverflowError, RecursionError, Unwritable):
        raise _located(text, error) from None
    return value


def _located(text: str | bytes, error: ValueError) -> NotJson:
    """The parser's error, with its column in characters: it counts bytes."""
    fault = _FAULT.fullmatch(str(error))
    assert fault
    why = fault[1].replace("expected ident", "expected true, false or null")
    line, column = int(fault[2]), int(fault[3])
    whole = _decoded(text)
    if why.startswith("EOF"):
        return NotJson(why.replace("EOF", "the text ends"), whole, len(whole))
    rest = whole.split("\n", line - 1)[-1]
    before = rest[:column].encode()[: column - 1].decode(errors="ignore")
    at_line_break = column == 0
    return NotJson(why, whole, len(whole) - len(rest) + len(before) - at_line_break)


def _too_large(text: str) -> NotJson:
    numbers = (found for found in _STRING_OR_NUMBER.finditer(text) if found[1])
    place = next(found.start() for found in numbers if math.isinf(float(found[1])))
    return NotJson("number out of range", text, place)


def _decoded(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode(errors="replace")


def _plain(value: Any, sort: bool, convert: Convert) -> Any:
    """A copy of `value` in JSON's own types."""
    kind = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if isinstance(value, dict):
        copy = {}
        for key in sorted(value) if sort else value:
            if not isinstance(key, str):
                raise TypeError(f"the key {key!r} is not text")
            item = value[key]
            copy[key] = item if type(item) in _AS_THEY_ARE else _plain(item, sort, convert)
        return copy
    if isinstance(value, list) or kind is tuple:
        return [i if type(i) in _AS_THEY_ARE else _plain(i, sort, convert) for i in value]
    if isinstance(value, int):
        if not _LEAST <= value <= _MOST:
            raise TypeError("an integer exceeds 64 bits")
        return value
    return _from_object(value, sort, convert)


def _from_object(value: Any, sort: bool, convert: Convert) -> Any:
    if isinstance(value, str | UUID):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Enum):
        return _plain(value.value, sort, convert)
    if is_dataclass(value):  # its fields keep their order, even when keys are sorted
        names = (field.name for field in fields(value) if not field.name.startswith("_"))
        return {name: _plain(getattr(value, name), sort, convert) for name in names}
    try:
        converted = convert(value)
    except Exception:
        raise TypeError(f"JSON has no type for {type(value).__name__}") from None
    return _plain(converted, sort, convert)
