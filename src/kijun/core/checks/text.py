"""Checks on what an answer says: phrases, patterns, length, personal data, links and citations."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, urlsplit

from kijun import lazy
from kijun.i18n import Message, joined, tr, trc
from kijun.privacy.detector import PersonalDataDetector
from kijun.privacy.finding import personal_in
from kijun.privacy.masking import PLACEHOLDER
from kijun.records import json_text
from kijun.records.checks import Banned, Citations, MaxLength, Regex, Required, Urls
from kijun.records.findings import Finding, Inspect
from kijun.records.outputs import Output, as_text
from kijun.records.texts import (
    JAPANESE,
    KANJI,
    Pattern,
    inside_word,
    narrow,
    narrow_prose,
    plain,
    position_before_plain,
)

ANSWER = "output"
PAIR = ("output_a", "output_b")

# Its findings name places from `ANSWER`, whichever column the text came from.
InspectText = Callable[[str, Output], Iterable[Finding]]


def at(position: int) -> str:
    """The place of a character in the answer, counted from 1."""
    return tr("{column}, character {n}", column=ANSWER, n=position + 1)


def _in_column(place: str, column: str) -> str:
    """`place`, which starts with the column's name in every language, in another column."""
    return column + str(place).removeprefix(ANSWER)


def on_answers(inspect: InspectText) -> Inspect:
    """Reads an output's answer, or both of a pair's. A missing answer is never a pass."""

    def on_output(output: Output) -> Iterable[Finding]:
        text = output.text
        return on_pair(output) if text is None else inspect(text, output)

    def on_pair(output: Output) -> Iterator[Finding]:
        if any(output.fields.get(column) is None for column in PAIR):
            yield Finding(tr("There is no answer to check."), ANSWER)
            return
        for column in PAIR:
            for finding in inspect(as_text(output.fields[column]), output):
                yield replace(finding, place=Message(partial(_in_column, finding.place, column)))

    return on_output


# Good answers name people, give a shop's address and confirm a date, so these fail no check.
_FIT_TO_SAY = ("name", "address", "birth_date")
# Japanese may have a space or a line break between any two characters, or none.
_UNSPACED = lazy.pattern(f"[{JAPANESE}]")
_WORD = lazy.pattern(rf"[{JAPANESE}]|[^\s{JAPANESE}]+")


class Phrase:
    """A phrase that is found whatever its width, case or spacing."""

    def __init__(self, text: str, whole_words: bool = True) -> None:
        words = _WORD.findall(plain(text))
        self.text = text
        self._whole_words = whole_words
        self._longest_word = max(words, key=len)
        pattern = re.escape(words[0])
        for before, word in pairwise(words):
            gap = r"\s*" if _UNSPACED.search(before + word) else r"\s+"
            pattern += gap + re.escape(word)
        self._pattern = re.compile(pattern)

    def find(self, plain_text: str) -> int | None:
        if self._longest_word not in plain_text:  # much quicker than the pattern
            return None
        start = 0
        while match := self._pattern.search(plain_text, start):
            if not (self._whole_words and any(inside_word(plain_text, i) for i in match.span())):
                return match.start()
            start = match.start() + 1
        return None


def banned(entry: Banned) -> InspectText:
    phrases = [Phrase(text, entry.whole_words) for text in entry.phrases]

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        seen = plain(text)
        for phrase in phrases:
            if (found := phrase.find(seen)) is not None:
                yield Finding(
                    tr('It says "{phrase}".', phrase=phrase.text),
                    at(position_before_plain(text, found)),
                )

    return inspect


def required(entry: Required) -> InspectText:
    phrases = [Phrase(text, entry.whole_words) for text in entry.phrases]

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        seen = plain(text)
        missing = [f'"{phrase.text}"' for phrase in phrases if phrase.find(seen) is None]
        if len(missing) >= (len(phrases) if entry.any else 1):
            any_of = joined(trc("between alternatives", " or "), missing)
            yield Finding(tr("It does not say {phrases}.", phrases=any_of), ANSWER)

    return inspect


def regex(entry: Regex, where: str) -> InspectText:
    pattern = Pattern(entry.pattern, where)

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        span = pattern.first(text)
        if span is None and entry.must_match:
            yield Finding(tr("It does not match the pattern."), ANSWER)
        elif span is not None and not entry.must_match:
            yield Finding(tr("It matches the forbidden pattern."), at(span[0]), text[slice(*span)])

    return inspect


def max_length(entry: MaxLength) -> InspectText:
    def inspect(text: str, _: Output) -> Iterator[Finding]:
        if len(text) > entry.chars:
            problem = tr(
                "It has {n:,} characters, and the limit is {limit:,}.",
                n=len(text),
                limit=entry.chars,
            )
            yield Finding(problem, at(entry.chars))

    return inspect


def personal_data(detector: PersonalDataDetector, masked: bool) -> InspectText:
    """Find personal data. In `masked` text, a placeholder shows where the answer held some."""

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        for found in personal_in(text, detector, ANSWER):
            yield Finding(tr("It holds personal data: {kind}.", kind=found.kind), found.place)
        for match in PLACEHOLDER.finditer(text if masked else ""):
            if match[1].lower() not in _FIT_TO_SAY:
                yield Finding(
                    tr("It held personal data: {kind}.", kind=match[1].lower()), at(match.start())
                )

    return inspect


# What stands just before a host. Browsers take backslashes for slashes, and JSON escapes slashes.
_START = lazy.pattern(
    r":(?:(?<=(?i:http):)|(?<=(?i:https):))[/\\]+|:(?<=[A-Za-z]:)(?<!(?i:file):)//"
    r"|\((?<=\]\()//|=[\"']//|\.(?<=(?i:www)\.)(?<![A-Za-z0-9./@\\-]....)(?=[A-Za-z0-9])"
)
_STOPS = r"\s/\\?#<>\""
# What follows an address with no space between: Japanese, Korean, arrows, signs and emoji.
_UNSPACED_SCRIPT = f"{JAPANESE}\\uac00-\\ud7a3«»\\u2190-\\u2bff\\U0001f000-\\U0001faff"
_PROSE = rf"{_STOPS}'`*|,;!(){{}}\[\]\u2000-\u206f\u3000-\u303f\uff61-\uff65{_UNSPACED_SCRIPT}"
# In prose a host ends where one of those begins, unless the address plainly goes on after it.
_IN_PROSE = lazy.pattern(
    rf"(?:[^{_STOPS}@、。]{{0,256}}@)*+(?:\[[0-9A-Fa-f:.]+\]|"
    rf"(?:[^{_PROSE}]++|[{_UNSPACED_SCRIPT}]{{1,63}}(?=\.[A-Za-z{JAPANESE}])"
    rf"|(?<=\.)[{JAPANESE}]{{1,63}})*+)"
)
_IN_A_LINK = lazy.pattern(rf"[^{_STOPS}')]*")  # where markup says how far the address goes
_LINK = lazy.pattern(r"(?:\]\(|<|href=[\"']|src=[\"'])(?:[A-Za-z]{1,10}:)?[/\\]+$")


def urls(entry: Urls) -> InspectText:
    """Find links to hosts that the check does not allow."""
    hosts = {_normalised(host) for host in entry.hosts if not host.startswith("*.")}
    domains = tuple("." + _normalised(host[2:]) for host in entry.hosts if host.startswith("*."))

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        seen = narrow_prose(text)
        for opening in _START.finditer(seen):
            start = opening.end() - len("www.") if opening[0] == "." else opening.end()
            linked = _LINK.search(seen, max(0, start - 24), start)
            authority = (_IN_A_LINK if linked else _IN_PROSE).match(seen, start)
            if written := authority and authority[0].rstrip(".:_~"):
                host = _host(written)
                if host not in hosts and not host.endswith(domains):
                    yield Finding(tr("It links to a host that is not allowed."), at(start), host)

    return inspect


@lru_cache(maxsize=1024)
def _host(authority: str) -> str:
    try:
        return _normalised(unquote(urlsplit("//" + authority).hostname or ""))
    except ValueError:
        return authority + "/"  # with a slash it is like no allowed host


def _normalised(host: str) -> str:
    """One spelling for a host, in Unicode or Punycode."""
    try:
        return (host if host.isascii() else host.encode("idna").decode()).lower().rstrip(".")
    except UnicodeError:
        return host


# These read text in which `_squared` has left one kind of bracket.
_BRACKETS = r"\[\^?([^\[\]\n]{1,80}+)\]"
_MARK = lazy.pattern(_BRACKETS + r"(\(?)")  # a parenthesis after it begins a link
_SOURCE = lazy.pattern(rf"(?:\n\s{{0,8}}|\. |。){_BRACKETS}")
_CODE = lazy.pattern(r"```.*?(?:```|$)|`[^`\n]{1,200}`", re.DOTALL)
_TABLE_HEAD = lazy.pattern(r"^(?<!\|\n)\|.*(?=\n\|[ :]*-[-|: ]*$)", re.MULTILINE)
# Citations just after a full stop belong to the sentence before it.
_END = lazy.pattern(
    r"[\n.!?。｡](?:(?<=\n)|(?:(?<=\.)(?!\w)(?<!\b[A-Z]\.)"
    r"(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e|Fig)\.)(?<!\b[Aa]pprox\.)"
    r"[\"'”’)*]{0,3}+(?=\[|\s(?![a-z])|$)|(?<=[。｡])(?![」』)])|(?<=[!?])(?![」』)0-9a-z]))"
    r"(?: ?\[[^\[\]\n]{1,80}\](?:\([^)\s]{1,300}\))?)*)"
)
_NO_CLAIM = lazy.pattern(
    r"#|.*(?:[?:][\"'”’」)*]*|(?:ますか|ですか|しょうか|せんか)。?)$|\*\*[^*]*\*\*$"
)
_LETTER = lazy.pattern(rf"(?![\u3040-\u309f])(?:[{KANJI}]|[\u30a0-\u30ff]+|[^\W\u3040-\u9fff]+)")
_LEAST_WORDS = 3  # in Japanese, each kanji and each katakana word counts as one
_NUMBERED = lazy.pattern(r"(?:(?:source|doc|document|ref|出典|資料|文書)[ :_-]{0,2})?([0-9]{1,4})")
_RANGE = lazy.pattern(r"([0-9]{1,3}) ?[-~〜] ?([0-9]{1,3})")


def citations(entry: Citations) -> InspectText:
    """Find claims that cite nothing, and citations of sources that were not supplied."""
    exempt = [Phrase(text) for text in entry.exempt]

    def inspect(text: str, output: Output) -> Iterator[Finding]:
        supplied = _source_ids(output.get(entry.sources))
        prose = narrow_prose(text)
        for sign, no_prose in (("`", _CODE), ("|", _TABLE_HEAD)):
            if sign in prose:
                prose = no_prose.sub(lambda found: " " * len(found[0]), prose)
        cited, squared = [], _squared(prose)
        for mark in _MARK.finditer(squared):
            if ids := _cited_ids(mark[1], mark[2], supplied):
                cited.append(mark.start())
                if not ids <= supplied:
                    problem = tr("The citation points at no supplied source.")
                    yield Finding(problem, at(mark.start()), text[mark.start() : mark.end(1) + 1])
        for start, end in _sentences_without(cited, squared):
            sentence = prose[start:end]
            if _is_claim(sentence.strip()) and all(p.find(plain(sentence)) is None for p in exempt):
                first = end - len(sentence.lstrip())
                yield Finding(tr("The claim has no citation."), at(first), text[first:end].strip())

    return inspect


def _squared(text: str) -> str:
    return text.replace("【", "[").replace("】", "]")


def _sentences_without(positions: list[int], prose: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence in which none of the sorted `positions` lies."""
    start = passed = 0
    for end in [*map(re.Match.end, _END.finditer(prose)), len(prose)]:
        before, passed = passed, bisect_left(positions, end, passed)
        if passed == before:
            yield start, end
        start = end


def _is_claim(sentence: str) -> bool:
    return not _NO_CLAIM.match(sentence) and len(_LETTER.findall(sentence)) >= _LEAST_WORDS


@lru_cache(maxsize=1024)
def _cited_ids(mark: str, link: str, supplied: frozenset[str]) -> set[str]:
    """The sources that a bracket cites: none for [sic], or for the text of a link."""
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
    """The supplied sources' ids: a list's positions, an object's keys, or a text's [ID] marks."""
    if isinstance(sources, str) and sources.startswith("["):
        with suppress(json_text.NotJson):
            sources = json_text.loads(sources)  # a list in a spreadsheet's cell
    names: list[Any] = []
    if isinstance(sources, str) and sources.strip():
        names = _SOURCE.findall("\n" + _squared(narrow(sources))) or [1]
        names += [found[1] for name in names if (found := _NUMBERED.fullmatch(str(name).lower()))]
    elif isinstance(sources, dict):
        names = list(sources)
    elif isinstance(sources, list):
        names = [
            source.get("id", position) if isinstance(source, dict) else position
            for position, source in enumerate(sources, 1)
        ]
    return frozenset(narrow.__wrapped__(str(name)).strip().casefold() for name in names)
