"""Columns that a table implies without having them: ids, and values inside nested cells."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kijun.files import columns
from kijun.files.options import ReadOptions
from kijun.files.values import parse_nested, plain
from kijun.records.base import digest, short
from kijun.records.outputs import ANSWERS, as_text

Cells = Mapping[str, Sequence[Any]]

_MAY_BE_THE_ID = re.compile(r".{1,2}id")  # uid, qid, uuid: their owner should say so


def nested_values(cells: Cells, paths: Collection[str], place: str) -> Cells:
    """A column for each dotted path, such as `scores.correct`, that leads into these cells."""
    found = {}
    for path in paths:
        first, *keys = path.split(".")
        if keys and path not in cells and first in cells:
            values = [_follow(plain(cell, place), keys, place) for cell in cells[first]]
            if any(value is not None for value in values):
                found[path] = values
    return found


def _follow(value: Any, keys: Sequence[str], place: str) -> Any:
    for key in keys:
        value = parse_nested(value, place) if isinstance(value, str) else value
        if isinstance(value, list):
            value = {str(position): item for position, item in enumerate(value)}
        value = value.get(key) if isinstance(value, dict) else None
    return value


class ContentIds:
    """Ids for a table that has none, from its texts, so that they outlast sorting and resaving.

    A case is its question, which joins a candidate to its baseline. An output is its question and
    answer, which joins labels to it. Copies are numbered in the order of the file.
    """

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._copies = Counter[str]()

    def suit(self, cells: Cells) -> bool:
        """Whether the table lacks ids, and has texts to make them from."""
        if self._options.columns.get("id") or self._column(cells, "id"):
            return False
        if any(_MAY_BE_THE_ID.fullmatch(columns.key(name)) for name in cells):
            return False
        return any(self._column(cells, name) for name in ("input", *ANSWERS))

    def of(self, cells: Cells, rows: int, place: str) -> Cells:
        """The `id` column of a page, and its `case_id` where the table has none."""
        names = ("input", "history", "context", *ANSWERS)
        texts = {name: self._column(cells, name) or [None] * rows for name in names}
        ids, cases = [], []
        for values in zip(*texts.values(), strict=True):
            row = {n: _words(plain(v, place), place) for n, v in zip(names, values, strict=True)}
            # The system may have retrieved the context, so that names a case only as a last resort.
            question = row["input"] or _opening(row["messages"]) or row["context"]
            id = _id("o", question, row["history"], [row[name] for name in ANSWERS])
            self._copies[id] += 1
            ids.append(id if self._copies[id] == 1 else f"{id}-{self._copies[id]}")
            cases.append(_id("c", question, row["history"]) if question else ids[-1])
        return {"id": ids} if self._column(cells, "case_id") else {"id": ids, "case_id": cases}

    def _column(self, cells: Cells, name: str) -> Sequence[Any]:
        own = columns.find(name, cells, self._options)
        return cells[own] if own else ()


def _id(letter: str, *content: Any) -> str:
    """A `CONTENT_ID`. The letter keeps a spreadsheet from reading the digest as a number."""
    return letter + short(digest(list(content)))


def _words(value: Any, place: str) -> Any:
    """A cell as it is in every format of file: a list as a list, and a text by its words."""
    value = parse_nested(value, place) if isinstance(value, str) else value
    return value if isinstance(value, list | dict) else " ".join(as_text(value).split())


def _opening(messages: Any) -> Any:
    """The user's first message."""
    listed = messages if isinstance(messages, list) else []
    return next((m for m in listed if isinstance(m, dict) and m.get("role") == "user"), None)
