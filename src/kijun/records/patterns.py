"""Users' regular expressions, which must not be able to hang a run."""

import math
import re
import time
from itertools import islice
from typing import Annotated

import regex
from pydantic import AfterValidator, Field

from kijun.errors import KijunError

_MOST_REPEATS = 100_000  # the engine writes out a counted repeat in full when it compiles
_MOST_SECONDS = 2.0
_SECONDS_A_TEXT, _SECONDS_A_CHARACTER = 1e-3, 2e-6


def _compiles(source: str) -> str:
    counts = [(closed, int(n)) for closed, n in re.findall(r"(\)?)\{(\d{1,12})[,}]", source)]
    nested = math.prod(max(n, 1) for closed, n in counts if closed)
    if nested * max((n for closed, n in counts if not closed), default=1) > _MOST_REPEATS:
        raise ValueError(f"its counted repeats multiply to more than {_MOST_REPEATS:,}")
    try:
        regex.compile(source)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    return source


PatternSource = Annotated[str, Field(min_length=1, max_length=10_000), AfterValidator(_compiles)]


class Pattern:
    """Each text earns the pattern some time, so one that is slow on every text is stopped too."""

    def __init__(self, source: str, where: str) -> None:
        self._compiled = regex.compile(source)
        self._where = where
        self._seconds = _MOST_SECONDS

    def first(self, text: str) -> tuple[int, int] | None:
        return next(iter(self.spans(text, 1)), None)

    def spans(self, text: str, most: int | None = None) -> list[tuple[int, int]]:
        allowed = min(self._seconds, _MOST_SECONDS)
        allowed += _SECONDS_A_TEXT + _SECONDS_A_CHARACTER * len(text)
        began = time.thread_time()
        try:
            matches = self._compiled.finditer(text, timeout=allowed)
            return [match.span() for match in islice(matches, most)]
        except (TimeoutError, MemoryError):
            raise KijunError(
                f"{self._where}: the pattern takes too long to match.",
                "Rewrite it without a repeat inside a repeat, such as (a|aa)+ or (.*)*.",
            ) from None
        finally:
            self._seconds = max(0, allowed - (time.thread_time() - began))
