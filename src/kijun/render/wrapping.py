"""Breaking lines of Japanese, which has no spaces between words and takes two columns a character.

Rich and Click break lines only at spaces. This module imports neither, since `--help` uses it.
"""

import re
from unicodedata import east_asian_width

from kijun import lazy

_WIDE = r"\u3000-\u30ff\u3400-\u9fff\uff00-\uff60"
_OPENING, _CLOSING = "（「『", "、。：；？！）」』・ーっゃゅょァィゥェォッャュョ"
Unit = re.Pattern[str]  # finds the pieces of a text that must each stay on one line
# One Japanese character or one other word, with the marks that may not end or start a line.
CHARACTER = lazy.pattern(rf"[{_OPENING}]*(?:[{_WIDE}]|[^\s{_WIDE}]+)[{_CLOSING}]*")
# For headings, which are too short to read when split anywhere: up to a space, bracket or particle.
WORD = lazy.pattern(rf"\S+?(?:[のをにはがでと・、](?![ぁ-ん{_CLOSING}])|(?=[\s{_OPENING}]|$))")


def has_japanese(text: str) -> bool:
    return bool(re.search(f"[{_WIDE}]", text))


def width(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def breaks(text: str, room: int, unit: Unit = CHARACTER) -> list[int]:
    """The offsets at which new lines start, for one line of text to fit in `room` columns."""
    starts = [0]
    for piece in unit.finditer(text):
        if piece.start() > starts[-1] and width(text[starts[-1] : piece.end()]) > room:
            starts.append(piece.start())
    return starts[1:]
