"""Reports are written in English. This puts their blocks into the reader's language.

`ja-reports.toml` holds patterns: `#` is a number, `@` a name or several, `{}` a phrase that is
translated in its turn, and `(s)` a plural. Whatever matches none stays as it is, so a new sentence
in a report is shown in English and never lost.
"""

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from markupsafe import Markup

from kijun.render import blocks as b
from kijun.web.words import Words, catalogue

_PATTERNS = "ja-reports.toml"
_SYMBOLS = {
    r"\{\}": "(.+?)",
    "@": r"(\S+?(?:, \S+?)*?)",
    r"\#": r"([-+]?[\d,.]+%?)",
    r"\(s\)": "s?",
}
_SENTENCE_END = re.compile(r"(?<=\.) ")  # a person's name may open one, in any case or script
_LONGEST = 600  # characters; Kijun's own sentences are shorter, and matching is not linear


@dataclass(frozen=True, slots=True)
class Phrases:
    say: Words

    def __call__(self, english: str) -> str:
        if self.say.language == "en":
            return english
        sentences = map(_japanese, _SENTENCE_END.split(english))
        return " ".join(sentences).replace("。 ", "。").replace("） ", "）")

    def block(self, block: b.Block) -> b.Block:
        match block:
            case b.Text() | b.Next() | b.Heading():
                return replace(block, text=self(block.text))
            case b.Table(columns, rows, title):
                cells = [[self._cell(cell) for cell in row] for row in rows]
                return b.Table([*map(self, columns)], cells, self(title))
            case b.Excerpt(title, texts):
                return b.Excerpt(self(title), {self(name): text for name, text in texts.items()})
            case b.Chart(title, periods, series, marks):
                named = {self(name): estimates for name, estimates in series.items()}
                return b.Chart(self(title), periods, named, [(p, self.badge(m)) for p, m in marks])
        return block

    def badge(self, badge: b.Badge) -> b.Badge:
        return replace(badge, text=self(badge.text))

    def _cell(self, cell: b.Cell) -> b.Cell:
        if isinstance(cell, b.Badge):
            return self.badge(cell)
        if self.say.language == "en" or not isinstance(cell, str) or isinstance(cell, Markup):
            return cell
        # Cells also hold users' ids, which a loose pattern must not alter.
        counted = cell.lstrip("+-")[:1].isdigit()
        return _japanese(cell) if counted else catalogue(_PATTERNS).get(cell, cell)


@lru_cache(4096)
def _japanese(english: str) -> str:
    for pattern, translation in _patterns() if len(english) <= _LONGEST else ():
        if found := pattern.fullmatch(english):
            return translation.format(*map(_inner, found.groups()))
    return english


def _inner(text: str) -> str:
    """A list of known words, or a phrase. Any other single word is a user's name for something."""
    known, items = catalogue(_PATTERNS), re.split(", | and ", text)
    if all(item in known for item in items):
        return "、".join(known[item] for item in items)
    return _japanese(text) if " " in text else text


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    """The most specific first."""
    entries = sorted(catalogue(_PATTERNS).items(), key=lambda entry: -len(entry[0]))
    symbols = re.compile("|".join(map(re.escape, _SYMBOLS)))
    return [
        (re.compile(symbols.sub(lambda found: _SYMBOLS[found[0]], re.escape(english))), japanese)
        for english, japanese in entries
    ]
