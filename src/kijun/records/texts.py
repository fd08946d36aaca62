"""Comparing texts as readers do, and running users' regular expressions safely."""

import math
import re
import time
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Annotated

from pydantic import AfterValidator, Field

from kijun import lazy
from kijun.errors import KijunError
from kijun.i18n import tr

regex = lazy.module("regex")

# For character classes. Scripts that put no spaces between words have no word boundaries.
KANJI = "\u3400-\u9fff々"
JAPANESE = f"\u3040-\u30ff{KANJI}\uff66-\uff9f"
LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f"

_NARROW = {chr(wide): chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
_NARROW |= dict.fromkeys("\u3000\u00a0\u2009\u202f", " ") | dict.fromkeys("‐‑‒–―−", "-")
_WIDE = lazy.pattern(f"[{''.join(_NARROW)}ーｰ](?:(?<![ーｰ])|(?<=\\d.)(?=\\d))")
_WIDTH_FORMS = lazy.pattern("[\uff01-\uffee][\uff01-\uffee]*")  # quicker to look for than with +
_FULL_STOP = lazy.pattern(f"．(?=[{JAPANESE}])")
_TWO_LETTERS = lazy.pattern(f"[0-9{LATIN}]{{2}}")
_INVISIBLE = lazy.pattern("[\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]")

_MOST_REPEATS = 100_000  # `regex` writes out a counted repeat in full when it compiles
_MOST_SECONDS = 2.0
_SECONDS_A_TEXT, _SECONDS_A_CHARACTER = 1e-3, 2e-6


@lru_cache(maxsize=64)  # several checks read the same few dozen texts in turn
def narrow(text: str) -> str:
    """`text` with full-width letters, digits and dashes as ASCII. Every position stays the same."""
    return text if text.isascii() else _WIDE.sub(lambda wide: _NARROW.get(wide[0], "-"), text)


def narrow_prose(text: str) -> str:
    """As `narrow`, but a wide full stop that ends a Japanese sentence becomes 。, and no dot."""
    return narrow(_FULL_STOP.sub("。", text) if "．" in text else text)


def one_width(text: str) -> str:
    """`text` without full-width and half-width forms. Unlike in NFKC, 10² does not become 102."""
    if text.isascii():
        return text
    even = _WIDTH_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text)
    return unicodedata.normalize("NFC", even)


@lru_cache(maxsize=64)
def plain(text: str) -> str:
    """`text` without width, case, curly apostrophes or invisible characters. Positions may move."""
    if text.isascii():
        return text.lower()
    visible = _INVISIBLE.sub("", narrow(text))  # most text is then normal, which NFKC sees quickly
    return unicodedata.normalize("NFKC", visible).casefold().replace("’", "'")


def position_before_plain(text: str, position: int) -> int:
    """Where in `text` the character at `position` of `plain(text)` came from."""

    def reach(at: int) -> int:
        return len(plain.__wrapped__(text[: at + 1]))

    if text.isascii() or reach(position - 1) == position < reach(position):
        return position
    return bisect_left(range(len(text)), position + 1, key=reach)


def inside_word(text: str, position: int) -> bool:
    """Whether a cut before `position` would split a Latin word or a number."""
    return position > 0 and _TWO_LETTERS.match(text, position - 1) is not None


def path_text(root: str, path: Iterable[str | int]) -> str:
    """A place in nested JSON, as `output.items[2].name`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return (root + "".join(steps)).removeprefix(".")


def storable(text: str) -> str:
    """`text` without the half characters and NULs that a database refuses."""
    return text.encode(errors="replace").decode().replace("\0", "")


def _compiles(source: str) -> str:
    counts = [(closed, int(n)) for closed, n in re.findall(r"(\)?)\{(\d{1,12})[,}]", source)]
    nested = math.prod(max(n, 1) for closed, n in counts if closed)
    if nested * max((n for closed, n in counts if not closed), default=1) > _MOST_REPEATS:
        raise ValueError(
            tr("its counted repeats multiply to more than {limit:,}", limit=_MOST_REPEATS)
        )
    try:
        regex.compile(source)
    except (regex.error, RecursionError) as error:
        raise ValueError(tr("it is no regular expression: {error}", error=error)) from None
    return source


PatternSource = Annotated[str, Field(min_length=1, max_length=10_000), AfterValidator(_compiles)]


class Pattern:
    """A user's regular expression, with a limit on its time.

    Each text earns the pattern some time, so one that is slow on every text is stopped too.
    """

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
                tr("{where}: the pattern takes too long to match.", where=self._where),
                tr("Rewrite it without a repeat inside a repeat, such as (a|aa)+ or (.*)*."),
            ) from None
        finally:
            self._seconds = max(0, allowed - (time.thread_time() - began))
