"""Joining a table's ids to a run's, even after a spreadsheet has had them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

_NUMBER = re.compile(r"[+-]?\d{1,300}(\.\d*)?([eE][+-]?\d{1,2})?", re.ASCII)
_WRITTEN_BY_EXCEL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)


def respelled(unknown: Iterable[str], known: Collection[str], numbers: bool) -> dict[str, str]:
    """For each unknown id, the known one that it must have been, where there is exactly one.

    A sheet's guard against formulas and full-width digits are undone. With `numbers`, so is what
    Excel does to 007, 1e5 and a 19-digit id, of which it keeps 15 digits.
    """
    by_key: dict[str, list[str]] = defaultdict(list)
    for id in known:
        for key in {_narrow(id), *_as_numbers(id)}:
            by_key[key].append(id)
    found = {}
    for id in unknown:
        keys = [_narrow(id), _narrow(id.removeprefix("'"))]
        if numbers and _WRITTEN_BY_EXCEL.fullmatch(id):
            keys.append(f"\0{float(id):.14e}")
        if len(matches := {match for key in keys for match in by_key.get(key, ())}) == 1:
            found[id] = matches.pop()
    return found


def _narrow(id: str) -> str:
    return unicodedata.normalize("NFKC", id)


def _as_numbers(id: str) -> list[str]:
    """Excel cuts a long number that is typed in, and rounds one that a program wrote."""
    if not _NUMBER.fullmatch(id):
        return []
    digits = id.lstrip("0")
    cut = digits[:15].ljust(len(digits), "0") if digits.isdigit() else id
    return [f"\0{float(number):.14e}" for number in (id, cut)]
