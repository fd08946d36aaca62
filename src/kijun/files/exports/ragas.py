"""The table of a Ragas evaluation, as pandas saves it. Each column of numbers is a judge."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from kijun.files.exports import common
from kijun.files.exports.common import Export, Keyed, has
from kijun.files.outputs import KNOWN
from kijun.files.values import parse_nested
from kijun.records.base import digest, short
from kijun.records.messages import as_chat

TOOL = "Ragas"
_RENAMED = {"user_input": "input", "response": "output", "retrieved_contexts": "context"}
_INDEX = ("", "Unnamed: 0")  # pandas numbers the rows of a CSV


def recognises(item: Any) -> bool:
    return has(item, "user_input") and ("response" in item or bool(_turns(item)))


def read(items: Iterable[Any], export: Export) -> Iterator[Keyed]:
    rows = [{_RENAMED.get(k, k): v for k, v in row.items() if k not in _INDEX} for row in items]
    names = dict.fromkeys(name for row in rows for name in row if name not in KNOWN)
    metrics = [name for name in names if all(_is_score(row.get(name)) for row in rows)]
    trials = Counter[str]()
    for number, row in enumerate(rows, 1):
        if turns := _turns(row, "input"):
            with common.naming(export, str(number)):
                row |= common.columns_of(as_chat(turns))
        elif "output" not in row:
            raise KeyError("response")
        # The question names the case, so that two runs pair up in any order.
        id = export.text(row.get("id")) or short(digest(row["input"]))
        trials[id] += 1
        own = {name: value for name, value in row.items() if name not in metrics}
        key, own = export.output(number, own | {"id": id, "trial": trials[id]})
        yield key, own
        for name in metrics:
            score = export.text(row.get(name))
            export.grade(key, name, f"ragas/{name}", score and float(score), None)


def _turns(row: dict[str, Any], column: str = "user_input") -> list[Any]:
    """The messages of a sample that is a conversation."""
    given = parse_nested(row[column], TOOL) if isinstance(row[column], str) else row[column]
    return given if isinstance(given, list) and any(has(m, "content") for m in given) else []


def _is_score(cell: Any) -> bool:
    """Whether it is a number, or is empty as where a metric failed."""
    try:
        float(cell if cell not in (None, "") else 0)
    except (TypeError, ValueError):
        return False
    return True
