"""Optional columns that the gate reads: the `must_pass` mark, and what an answer took."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from kijun.records.base import digest
from kijun.records.criteria import fold
from kijun.records.outputs import Output, as_text

MUST_PASS, LATENCY, COST = "must_pass", "latency_ms", "cost"
MEASURES = (LATENCY, COST)

# not translated: values in users' files
_UNMARKED = {"", "null", "none", "nan", "false", "f", "no", "n", "0", "0.0", "-", "いいえ", "×"}


def must_pass(output: Output) -> bool:
    """Whether its case is marked. Any value but a plain no counts, so a typo never drops a mark."""
    mark = output.get(MUST_PASS)
    return mark is not None and fold(as_text(mark)) not in _UNMARKED


def measure(output: Output, column: str) -> float | None:
    """What an answer took, or None where the column holds no amount."""
    try:
        amount = float(as_text(output.get(column)))
    except ValueError:
        return None
    return amount if 0 <= amount < math.inf else None


def digest_without(columns: Collection[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """A digest of the rows in any order, leaving out these columns."""
    return digest(sorted(row_digest_without(columns, row) for row in rows))


def row_digest_without(columns: Collection[str], row: Mapping[str, Any]) -> str:
    return digest({name: value for name, value in row.items() if name not in columns})
