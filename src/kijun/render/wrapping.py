"""Breaking lines of Japanese, which has no spaces between words and takes two columns a character.

Rich and Click break lines only at spaces. This module imports neither, since `--help` uses it.
"""

import re
from unicodedata import east_asian_width

_WIDE = r"\u3000-\u30ff\u3400-\u9fff\uff00-\uff60"
_OPENING, _CLOSING = "（「『", "、。：；？！）」』・ーっゃゅょァィゥェォッャュョ"
# One Japanese character or one other word, with the marks that may not end or start a line.
_UNIT = re.compile(rf"[{_OPENING}]*(?:[{_WIDE}]|[^\s{_WIDE}]+)[{_CLOSING}]*")


def has_japanese(text: str) -> bool:
    return bool(re.search(f"[{_WIDE}]", text))


def width(text: str) -> int:
    """How many columns of a terminal `text` takes."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def unbreakable(text: str) -> list[str]:
    """The pieces of `text` that must each stay on one line."""
    return _UNIT.findall(text)


def breaks(text: str, room: int) -> list[int]:
    """The offsets at which new lines start, for one line of text to fit in `room` columns."""
    starts = [0]
    for unit in _UNIT.finditer(text):
        if unit.start() > starts[-1] and width(text[starts[-1] : unit.end()]) > room:
            starts.append(unit.start())
    return starts[1:]
