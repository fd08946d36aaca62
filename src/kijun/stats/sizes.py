"""How many observations it takes to show that a rate is within a limit."""

from bisect import bisect_left
from collections.abc import Callable

from kijun.stats.rates import upper_bound

_MOST = 1_000_000


def needed_with(
    errors: int, limit: float, design_effect: float = 1, tail: float = 0.05
) -> int | None:
    """The fewest observations among which this many errors are shown to be within `limit`."""
    return _fewest(lambda _: errors, limit, design_effect, tail)


def needed_at(error_rate: float, limit: float, design_effect: float = 1) -> int | None:
    """The same, where errors go on coming at this rate. None if no practical number would do."""
    return _fewest(lambda n: error_rate * n, limit, design_effect, 0.05)


def _fewest(
    errors: Callable[[int], float], limit: float, design_effect: float, tail: float
) -> int | None:
    def enough(n: int) -> bool:
        return n > 0 and upper_bound(errors(n) / design_effect, n / design_effect, tail) <= limit

    fewest = bisect_left(range(_MOST), True, key=enough)
    return fewest if fewest < _MOST else None
