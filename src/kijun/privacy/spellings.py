"""Rarer spellings of personal data. They are masked, but fail no check and stop no lock."""

import re
from base64 import b64decode
from collections.abc import Iterator

from stdnum import luhn

from kijun.privacy.detector import DOMAIN, Span
from kijun.records.texts import LATIN, narrow

_CARD = re.compile(r"[0-9](?<![0-9].)[0-9]{3}([./])[0-9]{4}\1[0-9]{4}\1[0-9]{4}(?![0-9])")
_PHONE = re.compile(r"0(?<![0-9/].)[1-9][0-9]{0,3}/[0-9]{1,4}/[0-9]{3,4}(?![0-9])")
# Japanese has no spaces, so a local part begins after the last hiragana, which is often a particle.
_EMAIL = re.compile(
    rf"(?:[^\Wぁ-ん]|[.+-]){{0,64}}(?:[^\W0-9_{LATIN}ぁ-ん]|[ぁ-ん]{{2,16}})@{DOMAIN}"
)
_BASIC = re.compile(r"[Bb]asic ((?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)")
_CREDENTIALS = re.compile(rb"[!-9;-~]+:[ -~]*")


def rare_spellings(text: str) -> Iterator[Span]:
    seen = narrow(text)
    for match in _CARD.finditer(seen):
        if luhn.is_valid(match[0].replace(match[1], "")):
            yield Span(*match.span(), "card")
    for match in _PHONE.finditer(seen):
        if len(match[0].replace("/", "")) in (10, 11):  # a date has fewer digits
            yield Span(*match.span(), "phone")
    if "@" in seen and not seen.isascii():
        yield from (Span(*match.span(), "email") for match in _EMAIL.finditer(seen))
    for match in _BASIC.finditer(seen):
        if _CREDENTIALS.fullmatch(b64decode(match[1])):
            yield Span(*match.span(1), "api_key")
