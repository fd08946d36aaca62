"""The check that each claim carries a citation, and that each citation names a supplied source."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from kijun.raters.checks.answers import InspectText, at
from kijun.raters.checks.wording import Phrase
from kijun.records.checks import Citations
from kijun.records.findings import Finding
from kijun.records.outputs import Output
from kijun.records.texts import KANJI, narrow, narrow_prose, plain

_BRACKETS = r"[\[【]\^?([^\[\]【】\n]{1,80})[\]】]"
_MARK = re.compile(_BRACKETS + r"(\()?")  # a parenthesis after it begins a link
_SOURCE = re.compile(rf"(?:\n\s{{0,8}}|\. |。){_BRACKETS}")
_CODE = re.compile(r"```.*?(?:```|$)|`[^`\n]{1,200}`", re.DOTALL)
_TABLE_HEAD = re.compile(r"^(?<!\|\n)\|.*(?=\n\|[ :]*-[-|: ]*$)", re.MULTILINE)
# Citations just after a full stop belong to the sentence before it.
_END = re.compile(
    r"[\n.!?。｡](?:(?<=\n)|(?:(?<=[。｡])(?![」』)])|(?<=[!?])(?![」』)0-9a-z])"
    r"|(?<=\.)(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e|Fig)\.)"
    r"(?<!\b[Aa]pprox\.)[\"'”’)*]{0,3}(?=[\[【]|\s(?![a-z])|$))"
    r"(?: ?[\[【][^\[\]【】\n]{1,80}[\]】](?:\([^)\s]{1,300}\))?)*)"
)
_NO_CLAIM = re.compile(
    r"#|.*(?:[?:][\"'”’」)*]*|(?:ますか|ですか|しょうか|せんか)。?)$|\*\*[^*]*\*\*$"
)
_WORD = re.compile(rf"(?![\u3040-\u309f])(?:[{KANJI}]|[\u30a0-\u30ff]+|[^\W\u3040-\u9fff]+)")
_LEAST_WORDS = 3  # in Japanese, each kanji and each katakana word counts as one
_NUMBERED = re.compile(r"(?:(?:source|doc|document|ref|出典|資料|文書)[ :_-]{0,2})?([0-9]{1,4})")
_RANGE = re.compile(r"([0-9]{1,3}) ?[-~〜] ?([0-9]{1,3})")


def citations(entry: Citations) -> InspectText:
    exempt = [Phrase(text) for text in entry.exempt]

    def inspect(text: str, output: Output) -> Iterator[Finding]:
        supplied = _source_ids(output.get(entry.sources))
        prose = narrow_prose(text)
        for sign, no_prose in (("`", _CODE), ("\n|", _TABLE_HEAD)):
            if sign in prose:
                prose = no_prose.sub(lambda found: " " * len(found[0]), prose)
        cited = []
        for mark in _MARK.finditer(prose):
            if ids := _cited_ids(*mark.groups(), supplied):
                cited.append(mark.start())
                if not ids <= supplied:
                    problem = "The citation points at no supplied source."
                    yield Finding(problem, at(mark.start()), text[mark.start() : mark.end(1) + 1])
        for start, end in _sentences_without(cited, prose):
            sentence = prose[start:end]
            if _is_claim(sentence.strip()) and all(p.find(plain(sentence)) is None for p in exempt):
                first = end - len(sentence.lstrip())
                yield Finding("The claim has no citation.", at(first), text[first:end].strip())

    return inspect


def _sentences_without(positions: list[int], prose: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence in which none of the sorted `positions` lies."""
    start = passed = 0
    for end in [*map(re.Match.end, _END.finditer(prose)), len(prose)]:
        before, passed = passed, bisect_left(positions, end, passed)
        if passed == before:
            yield start, end
        start = end


def _is_claim(sentence: str) -> bool:
    return not _NO_CLAIM.match(sentence) and len(_WORD.findall(sentence)) >= _LEAST_WORDS


@lru_cache(maxsize=1024)
def _cited_ids(mark: str, link: str | None, supplied: frozenset[str]) -> set[str]:
    """Empty for brackets that cite nothing, such as [sic] or the text of a link."""
    if (whole := mark.strip().casefold()) in supplied:
        return {whole}
    ids: set[str] = set()
    for part in map(str.strip, re.split("[,;、]", whole)):
        if part in supplied:
            ids.add(part)
        elif numbered := _NUMBERED.fullmatch(part):
            ids.add(numbered[1])
        elif span := _RANGE.fullmatch(part):
            ids |= {span[1], *map(str, range(int(span[1]), int(span[2]) + 1))}
        elif not link and re.search("[0-9]", part):
            ids.add(part)
    return ids


def _source_ids(sources: Any) -> frozenset[str]:
    """A list counts from 1, an object has keys, and in a text [ID] starts each source."""
    if isinstance(sources, str) and sources.startswith("["):
        with suppress(orjson.JSONDecodeError):
            sources = orjson.loads(sources)  # a list in a spreadsheet's cell
    names: list[Any] = []
    if isinstance(sources, str) and sources.strip():
        names = _SOURCE.findall("\n" + narrow(sources)) or [1]
        names += [found[1] for name in names if (found := _NUMBERED.fullmatch(str(name).lower()))]
    elif isinstance(sources, dict):
        names = list(sources)
    elif isinstance(sources, list):
        names = [
            source.get("id", position) if isinstance(source, dict) else position
            for position, source in enumerate(sources, 1)
        ]
    return frozenset(narrow.__wrapped__(str(name)).strip().casefold() for name in names)
