"""Checks on retrieval: the ids that were retrieved, best first, against the relevant ones."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.checks import Retrieval
from kijun.records.findings import Finding, Inspect
from kijun.records.outputs import Output, as_text

_SEPARATOR = re.compile(r"[,;|\n、，]")
_ROUNDING = 1e-9  # so that a perfect nDCG is not a hair under 1


def metric(name: str, ranked: Sequence[str], gains: Mapping[str, float], k: int | None) -> float:
    """One metric over the first `k` ids. An id that recurs keeps its place, and gains once."""
    left = dict(gains)
    found = [left.pop(id, 0) for id in ranked[:k]]
    hits = [rank for rank, gain in enumerate(found, 1) if gain]
    if not hits:
        return 0.0
    if name == "recall":
        return len(hits) / len(gains)
    if name == "precision":
        return len(hits) / (k or len(ranked))
    if name == "reciprocal_rank":
        return 1 / hits[0]
    return _discounted(found) / _discounted(sorted(gains.values(), reverse=True)[:k])


def measure(entry: Retrieval, output: Output) -> float | None:
    """The entry's metric for one output, or None where its ids are missing or unreadable."""
    ranked, gains = _ids(output.get(entry.retrieved)), _gains(output.get(entry.relevant))
    return metric(entry.type, ranked, gains, entry.k) if ranked is not None and gains else None


def inspector(entry: Retrieval) -> Inspect:
    def inspect(output: Output) -> Iterator[Finding]:
        if not _gains(output.get(entry.relevant)):
            yield Finding(tr("It names no relevant document to look for."), entry.relevant)
        elif (value := measure(entry, output)) is None:
            yield Finding(tr("It holds no list of ids."), entry.retrieved)
        elif value < entry.at_least - _ROUNDING:
            problem = tr(
                "It scores {value:.3g}, and must reach {limit:g}.",
                value=value,
                limit=entry.at_least,
            )
            yield Finding(problem, entry.retrieved, as_text(output.get(entry.retrieved)))

    return inspect


def _discounted(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def _parsed(cell: Any) -> Any:
    """A spreadsheet holds a list as JSON, or as pandas writes one."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        for text in (cell, cell.replace("'", '"')):
            with suppress(json_text.NotJson):
                return json_text.loads(text)
        return None
    return cell


def _ids(cell: Any) -> list[str] | None:
    """The ids in a list, in a list of objects with an `id`, or in a text that separates them."""
    given = _parsed(cell)
    if isinstance(given, str | int):
        given = filter(str.strip, _SEPARATOR.split(str(given)))
    elif not isinstance(given, list):
        return None
    ids = [item.get("id") if isinstance(item, dict) else item for item in given]
    return [str(id).strip() for id in ids] if all(isinstance(id, str | int) for id in ids) else None


def _gains(cell: Any) -> dict[str, float]:
    """How relevant each relevant id is: its grade in an object, or else 1."""
    given = _parsed(cell)
    if not isinstance(given, dict):
        return dict.fromkeys(_ids(given) or (), 1)
    if not all(isinstance(grade, int | float) for grade in given.values()):
        return {}
    return {id.strip(): grade for id, grade in given.items() if grade > 0}
