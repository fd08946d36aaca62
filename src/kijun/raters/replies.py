"""The one reply parser: tolerant of wrapping, strict on meaning."""

import math
from numbers import Real
from typing import Any

from kijun.records.criteria import FAIL, PASS, REVIEW, Criterion, fold
from kijun.records.ratings import Answer

VERSION = 1


def read_value(value: Any, criterion: Criterion) -> Answer:
    """What a function judge returned: a label, a bool or a score."""
    value = value.item() if hasattr(value, "item") else value  # numpy and torch scalars
    if isinstance(value, bool):
        value = PASS if value else FAIL
    if isinstance(value, Real) and math.isfinite(value):
        return Answer(score=float(value))
    if isinstance(value, str):
        label = REVIEW if fold(value) == REVIEW else criterion.read(value)
        return Answer(label=label) if label else Answer(unanswered="off_scale", raw=value)
    return Answer(unanswered="unparsable", raw=repr(value))
