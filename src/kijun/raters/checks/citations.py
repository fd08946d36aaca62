"""The check that each claim carries a citation, and that each citation names a supplied source."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from kijun.raters.checks.answers import InspectText, at
from kijun.raters.checks.wording import Phrase
from kijun.records.checks import Citations
from kijun.records.findings import Finding
from kijun.records.outputs import Output
from kijun.records.texts import KANJI, narrow, plain

_BRACKETS = r"[\[【]\^?([^\[\]【】\n]{1,80})[\]】]"
_MARK = re.compile(_BRACKETS)
_SOURCE = re.compile(rf"\n\s{{0,8}}{_BRACKETS}")
_CODE = re.compile(r"```.*?(?:```|$)|`[^`\n]{1,200}`", re.DOTALL)
# Citations just after a full stop belong to the sentence before it.
_END = re.compile(
    r"[\n.!?。｡](?:(?<=\n)|(?:(?<=[。｡])(?![」』)])|(?<=[!?])(?![」』)0-9a-z])"
    r"|(?<=\.)(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e|Fig)\.)"
    r"[\"'”’)*]{0,3}(?=[\[【]|\s(?![a-z])|$))"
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
        prose = _CODE.sub(lambda code: " " * len(code[0]), narrow(text))
        for start, end in _sentences(prose):
            cited = False
            for mark in _MARK.finditer(prose, start, end):
                ids = _cited_ids(mark[1], supplied, link=prose.startswith("(", mark.end()))
                cited = cited or bool(ids)
                if not ids <= supplied:
                    problem = "The citation points at no supplied source."
                    yield Finding(problem, at(mark.start()), text[slice(*mark.span())])
            sentence = prose[start:end]
            if cited or not _is_claim(sentence.strip()):
                continue
            if all(phrase.find(plain(sentence)) is None for phrase in exempt):
                first = end - len(sentence.lstrip())
                yield Finding("The claim has no citation.", at(first), text[first:end].strip())

    return inspect


def _sentences(prose: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in _END.finditer(prose):
        yield start, end.end()
        start = end.end()
    yield start, len(prose)


def _is_claim(sentence: str) -> bool:
    return not _NO_CLAIM.match(sentence) and len(_WORD.findall(sentence)) >= _LEAST_WORDS


def _cited_ids(mark: str, supplied: set[str], link: bool) -> set[str]:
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


def _source_ids(sources: Any) -> set[str]:
    """A list counts from 1, an object has keys, and a text starts each source's line with [ID]."""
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
    return {narrow(str(name)).strip().casefold() for name in names}
