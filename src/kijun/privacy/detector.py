"""Finds personal data in one text, by rules. Names need a model, and have a module of their own."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stdnum import iban

from kijun.privacy import numbers
from kijun.privacy.addresses import street_addresses
from kijun.privacy.births import birth_dates
from kijun.records.patterns import Pattern
from kijun.records.privacy import PrivacyConfig
from kijun.records.texts import LATIN, narrow

_CUE_REACH = 40  # characters before a number in which a word may say what it is

_LOCAL = f"[0-9{LATIN}._%+-]"
DOMAIN = rf"(?:[0-9{LATIN}-]{{1,63}}\.){{1,8}}(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{{2,24}}"
_EMAIL = re.compile(rf"(?<!{_LOCAL}){_LOCAL}{{1,256}}(?:'{_LOCAL}{{1,64}})?(?:@|%40){DOMAIN}")
_NUMBER = re.compile(r"[0-9+(](?:[0-9]|(?:[ .(-]|\)[ -]?| \()(?=[0-9])){4,}+")
_WORD = re.compile(r"[^ ]+")
_IPV6 = re.compile(r"(?<![0-9A-Za-z:])(?:[0-9A-Fa-f]{0,4}:){3,7}[0-9A-Fa-f]{1,4}(?![0-9A-Za-z])")
_IBAN = re.compile(r"[A-Z](?<![A-Za-z0-9].)[A-Z][0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?")
_POSTCODE_END = re.compile(" [0-9][A-Z]")
_POSTCODE = re.compile(
    r"(?<![A-Za-z0-9])(?:[A-PR-UWYZ][A-HK-Y]?[0-9][A-Z0-9]? [0-9](?![GTP]B|[AP]M|ST|ND|RD|TH)"
    r"[ABD-HJLNP-UW-Z]{2}|[ABCEGHJ-NPRSTVXY][0-9][A-Z] [0-9][A-Z][0-9])(?![A-Za-z0-9])"
)
_TOKEN = "[A-Za-z0-9_-]"
# Each with a piece of text that it must contain, which is far quicker to look for.
_API_KEYS = [
    (hint, re.compile(rf"(?:(?<!{_TOKEN})|(?<=\\[nt])){pattern}"))
    for hint, pattern in {
        "sk-": rf"sk-(?=[a-z-]{{0,64}}[A-Z0-9]){_TOKEN}{{16,}}",
        "k_live_": r"[sr]k_live_[A-Za-z0-9]{16,}",
        "k_test_": r"[sr]k_test_[A-Za-z0-9]{16,}",
        "AKIA": r"AKIA[A-Z0-9]{16}",
        "ASIA": r"ASIA[A-Z0-9]{16}",
        "AIza": rf"AIza{_TOKEN}{{30,}}",
        "_": r"(?:gh[pousr]|github_pat|hf|npm|gsk)_(?=[a-z_]{0,64}[A-Z0-9])[A-Za-z0-9_]{30,}",
        "glpat-": rf"glpat-{_TOKEN}{{20,}}",
        "xox": rf"xox[abeprs]-{_TOKEN}{{10,}}",
        "eyJ": rf"eyJ{_TOKEN}{{8,}}+\.{_TOKEN}{{8,}}+\.{_TOKEN}{{8,}}",
        "PRIVATE KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
        r"(?:[^-]|-(?!--))*+(?:-+END[A-Z ]*-+)?",
    }.items()
]
_SECRET_NAMES = r"(?:api[ _-]?key|apiキー|secret(?:_access)?(?:_key)?|token|password|パスワード)"
_NAMED_SECRET = re.compile(
    rf"(?:bearer |{_SECRET_NAMES}[\"']? ?(?:[:=]|is|は) ?[\"']?)"
    r"(?=[a-z_+/.-]{0,64}[0-9])([a-z0-9_+/.-]{15,}[a-z0-9]=*)"
)
_ASCII_LOWER = bytes.maketrans(bytes(range(65, 91)), bytes(range(97, 123)))


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    sure: bool = True


class Detector:
    def __init__(self, config: PrivacyConfig) -> None:
        self._allowed = {identity(value) for value in config.allow}
        self._patterns = {
            kind: Pattern(source, f"privacy.patterns.{kind}")
            for kind, source in config.patterns.items()
        }

    def spans(self, text: str, label: str = "", *, identifiers_only: bool = False) -> list[Span]:
        """Where `text` holds personal data. `label` is the name of the field that holds it.

        With `identifiers_only`, street addresses and dates of birth are not looked for.
        """
        lead = f"{label[-_CUE_REACH:]}: " if label else ""
        seen = lead + narrow(text)
        found = [
            Span(start - len(lead), end - len(lead), kind, sure)
            for rule in (_IDENTIFIERS if identifiers_only else _RULES)
            for start, end, kind, sure in rule(seen)
            if start >= len(lead)
        ]
        for kind, pattern in self._patterns.items():
            for form in {text, narrow(text)}:
                found += [Span(a, b, kind) for a, b in pattern.spans(form) if a < b]
        return [span for span in merged(found) if not self.allows(text[span.start : span.end])]

    def allows(self, value: str) -> bool:
        if not self._allowed:
            return False
        same = identity(value)
        return same in self._allowed or "@" + same.rpartition("@")[2] in self._allowed


def identity(value: str) -> str:
    """The same for two spellings of one value, such as +81 90-1234-5678 and 09012345678."""
    value = narrow(value).strip().lstrip("〒").casefold()
    if re.fullmatch(r"[0-9+() ./-]+", value) and not re.fullmatch(r"(\d{1,3}\.){3}\d+", value):
        digits = re.sub(r"\D", "", value)
        if value.startswith("+81") or (len(digits) == 11 and digits.startswith("1")):
            digits = digits.removeprefix("81").removeprefix("1")
        return digits.lstrip("0") if len(digits) > 9 else digits
    return value


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap joined under the kind of the first and longest."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if joined and span.start < (last := joined[-1]).end:
            joined[-1] = last._replace(end=max(last.end, span.end), sure=last.sure or span.sure)
        else:
            joined.append(span)
    return joined


def _emails(text: str) -> Iterator[Span]:
    if "@" in text or "%40" in text:
        yield from (Span(*match.span(), "email") for match in _EMAIL.finditer(text))


def _api_keys(text: str) -> Iterator[Span]:
    for hint, pattern in _API_KEYS:
        if hint in text:
            yield from (Span(*match.span(), "api_key") for match in pattern.finditer(text))
    lower = text.encode(errors="replace").translate(_ASCII_LOWER).decode()  # no position moves
    yield from (Span(*match.span(1), "api_key") for match in _NAMED_SECRET.finditer(lower))


def _numbers(text: str) -> Iterator[Span]:
    """Numbers may stand side by side with only a space between, so the longest reading wins."""
    for run in _NUMBER.finditer(text):
        words = [word.span() for word in _WORD.finditer(text, *run.span())]
        first = 0
        while first < len(words):
            for last in reversed(range(first, min(first + 6, len(words)))):
                if span := _number(text, words[first][0], words[last][1]):
                    yield span
                    first = last
                    break
            first += 1


def _number(text: str, start: int, end: int) -> Span | None:
    if text[start] == "(" and ")" not in text[start:end]:
        start += 1
    if not numbers.SHAPE.fullmatch(text, start, end):
        return None
    before, after = text[max(0, start - _CUE_REACH) : start], text[end : end + 8]
    reading = numbers.read(text[start:end], before, after)
    if reading is None:
        return None
    # Inside a longer code, such as a hash or ORD-090-1234-5678, digits prove little.
    glued = re.search(r"(?<!\\)[A-Za-z]$", before) or re.match(r"(?!x\d)[A-Za-z]", after)
    if glued and text[start:end].isdigit() and end - start < 10:
        return None
    coded = glued or re.search(r"[A-Za-z0-9][_-]$", before)
    named = re.search(r"(?i)(?:tel|fax)$", before)
    return Span(start, end, reading[0], reading[1] and bool(named or not coded))


def _ipv6_addresses(text: str) -> Iterator[Span]:
    if text.count(":") < 3:
        return
    for match in _IPV6.finditer(text):
        try:
            ipaddress.IPv6Address(match[0])
        except ValueError:
            continue
        yield Span(*match.span(), "ip_address")


def _bank_accounts(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text):
        # The last group may be the next word, such as a currency.
        for number in dict.fromkeys((match[0], match[0].rsplit(" ", 1)[0])):
            if iban.is_valid(number, check_country=False):
                yield Span(match.start(), match.start() + len(number), "iban")
                break


def _postcodes(text: str) -> Iterator[Span]:
    """British and Canadian ones, which have letters."""
    if _POSTCODE_END.search(text):  # far quicker to look for
        yield from (Span(*match.span(), "postal_code") for match in _POSTCODE.finditer(text))


def _street_addresses(text: str) -> Iterator[Span]:
    return (Span(start, end, "address", sure) for start, end, sure in street_addresses(text))


def _birth_dates(text: str) -> Iterator[Span]:
    return (Span(start, end, "birth_date", sure) for start, end, sure in birth_dates(text))


_IDENTIFIERS = (_emails, _api_keys, _numbers, _ipv6_addresses, _bank_accounts, _postcodes)
_RULES = (*_IDENTIFIERS, _street_addresses, _birth_dates)
