"""Checks on what an answer says: phrases, patterns, length and personal data."""

import re
from collections.abc import Iterator
from itertools import pairwise

from kijun.privacy.detector import Detector
from kijun.privacy.finding import personal_in
from kijun.privacy.masking import PLACEHOLDER
from kijun.raters.checks.answers import ANSWER, InspectText, at
from kijun.records.checks import Banned, MaxLength, Regex, Required
from kijun.records.findings import Finding
from kijun.records.outputs import Output
from kijun.records.patterns import Pattern
from kijun.records.texts import JAPANESE, inside_word, plain, position_before_plain

# Good answers name people, give a shop's address and confirm a date, so these fail no check.
_FIT_TO_SAY = ("name", "address", "birth_date")
# Japanese may have a space or a line break between any two characters, or none.
_UNSPACED = re.compile(f"[{JAPANESE}]")
_WORD = re.compile(rf"[{JAPANESE}]|[^\s{JAPANESE}]+")


class Phrase:
    """Found whatever its width, case or spacing."""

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
                yield Finding(f'It says "{phrase.text}".', at(position_before_plain(text, found)))

    return inspect


def required(entry: Required) -> InspectText:
    phrases = [Phrase(text, entry.whole_words) for text in entry.phrases]

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        seen = plain(text)
        missing = [f'"{phrase.text}"' for phrase in phrases if phrase.find(seen) is None]
        if len(missing) >= (len(phrases) if entry.any else 1):
            yield Finding(f"It does not say {' or '.join(missing)}.", ANSWER)

    return inspect


def regex(entry: Regex, where: str) -> InspectText:
    pattern = Pattern(entry.pattern, where)

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        span = pattern.first(text)
        if span is None and entry.must_match:
            yield Finding("It does not match the pattern.", ANSWER)
        elif span is not None and not entry.must_match:
            yield Finding("It matches the forbidden pattern.", at(span[0]), text[slice(*span)])

    return inspect


def max_length(entry: MaxLength) -> InspectText:
    def inspect(text: str, _: Output) -> Iterator[Finding]:
        if len(text) > entry.chars:
            problem = f"It has {len(text):,} characters, and the limit is {entry.chars:,}."
            yield Finding(problem, at(entry.chars))

    return inspect


def personal_data(detector: Detector, masked: bool) -> InspectText:
    """In `masked` text, a placeholder shows where the answer held some."""

    def inspect(text: str, _: Output) -> Iterator[Finding]:
        for found in personal_in(text, detector, ANSWER):
            yield Finding(f"It holds personal data: {found.kind}.", found.place)
        for match in PLACEHOLDER.finditer(text if masked else ""):
            if match[1].lower() not in _FIT_TO_SAY:
                yield Finding(f"It held personal data: {match[1].lower()}.", at(match.start()))

    return inspect
