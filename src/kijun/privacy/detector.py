"""Finds personal data in one text, by rules. Names need a model, and have a module of their own."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from kijun import lazy
from kijun.privacy.addresses import birth_dates, street_addresses
from kijun.records.privacy import PrivacyConfig
from kijun.records.texts import KANJI, LATIN, Pattern, narrow

iban, luhn = lazy.module("stdnum.iban"), lazy.module("stdnum.luhn")
my_number, ssn = lazy.module("stdnum.jp.in_"), lazy.module("stdnum.us.ssn")

# A kind, and whether it is sure. What is only likely is masked, but refuses and fails nothing.
NumberKind = tuple[str, bool]

# All that `_classify` can accept: a ZIP code, an IP address, or seven digits or more.
_SHAPE = lazy.pattern(r"(?=.{5,24}\Z)(?:\d{5}|\d+(?:\.\d+){3}|(?:\D*+\d){7}.*)")

_CUES = {
    "phone": "phone|telephone|tel|mobile|cell|fax|call|called|dial|whatsapp|sms|text me|reach me"
    "|電話|携帯|連絡先|ファックス",
    "card": "card|visa|mastercard|amex|jcb|カード|クレカ",
    "my_number": "my ?number|individual number|マイナンバー(?:カード)?|ﾏｲﾅﾝﾊﾞｰ|個人番号",
    "ssn": "ssn|social security",
    "postal_code": "zip|zipcode|postal|postcode|〒|郵便番号",
    "ip_address": "ip|ipv4|アドレス",
    "other": "order|invoice|tracking|ticket|receipt|serial|sku|isbn|model|part|item|product|ref"
    "|reference|confirmation|booking|reservation|transaction|id|time|timestamp|date|version|v"
    "|build|release|firmware|section|chapter|doi"
    "|注文|伝票|追跡|受付|予約|請求|商品|製品|型番|品番|会員|管理番号|せ番号|バージョン",
}
_CUE = lazy.pattern(
    "|".join(
        f"(?P<{kind}>"
        + "|".join(f"(?<![a-z]){w}s?(?![a-z])" if w.isascii() else w for w in words.split("|"))
        + ")"
        for kind, words in _CUES.items()
    )
)
_WORDLESS = lazy.pattern(r"[0-9 .()+-]*")
_NAMING = lazy.pattern(r"(?:numbers?|num|no|id|code|is|was|番号|コード|[はがのを]|[\W\d_])*")
# A cue stops at another number, at the placeholder of one, and at the end of its clause.
_ELSEWHERE = lazy.pattern(r"(?s).*(?:[0-9]{2}|_[0-9]>|[。;]|[a-z]{4}[.!?] |\", ?\")")
_CARD = lazy.pattern(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|6\d|35)\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}"
)
_CARD_GROUPS = lazy.pattern(r"\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5})")
_AMERICAN = lazy.pattern(r"(?:(?:00)?1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]?|\d{3}([.-])\d{3}\1)\d{4}")
_JAPANESE = lazy.pattern(r"\(?0[1-9]\d{0,3}(?:\) ?|[ .(-])\d{1,4}[ .)-]\d{3,4}|0[5789]0-?\d{8}")
_BARE_PHONE = lazy.pattern(r"\(?0[1-9](?:\)? ?\d){8,9}|[2-9]\d\d ?\d{3} ?\d{4}")
_DATE = lazy.pattern(r"\d{4}([./-])\d\d?\1\d\d?(?!\d)|\d\d?([./-])\d\d?\2\d{4}|\d+\.\d+$")
_STATES = (
    "AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ "
    "NM NY NC ND OH OK OR PA PR RI SC SD TN TX UT VT VA WA WV WI WY"
)
_AFTER_STATE = lazy.pattern(f"[a-z], (?:{_STATES.replace(' ', '|')}),? $")
_BEFORE_TOWN = lazy.pattern(rf"\s?[{KANJI}]{{1,5}}[都道府県市区]")

_CUE_REACH = 40  # characters before a number in which a word may say what it is
SHORT = 64  # characters in a text that is likely to come again, such as a key or a slice

_LOCAL = f"[0-9{LATIN}._%+-]"
DOMAIN = rf"(?:[0-9{LATIN}-]{{1,63}}\.){{1,8}}(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{{2,24}}"
_EMAIL = lazy.pattern(rf"(?<!{_LOCAL}){_LOCAL}{{1,256}}(?:'{_LOCAL}{{1,64}})?(?:@|%40){DOMAIN}")
_NUMBER = lazy.pattern(r"[0-9+(](?:[0-9]|(?:[ .(-]|\)[ -]?| \()(?=[0-9])){4,}+")
_WORD = lazy.pattern(r"[^ ]+")
_IPV6 = lazy.pattern(r"(?<![0-9A-Za-z:])(?:[0-9A-Fa-f]{0,4}:){3,7}[0-9A-Fa-f]{1,4}(?![0-9A-Za-z])")
_COLONS = lazy.pattern(":[0-9A-Fa-f]{0,4}:[0-9A-Fa-f]{0,4}:")
_IBAN = lazy.pattern(
    r"[A-Z](?<![A-Za-z0-9].)[A-Z][0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?"
)
_POSTCODE_END = lazy.pattern(" [0-9][A-Z]")
_POSTCODE = lazy.pattern(
    r"(?<![A-Za-z0-9])(?:[A-PR-UWYZ][A-HK-Y]?[0-9][A-Z0-9]? [0-9](?![GTP]B|[AP]M|ST|ND|RD|TH)"
    r"[ABD-HJLNP-UW-Z]{2}|[ABCEGHJ-NPRSTVXY][0-9][A-Z] [0-9][A-Z][0-9])(?![A-Za-z0-9])"
)
_TOKEN = "[A-Za-z0-9_-]"
# Each with a pattern for a piece that it must contain, which is far quicker to look for.
_API_KEYS = [
    (lazy.pattern(hint), lazy.pattern(rf"(?:(?<!{_TOKEN})|(?<=\\[nt])){pattern}"))
    for hint, pattern in {
        "sk-": rf"sk-(?=[a-z-]{{0,64}}[A-Z0-9]){_TOKEN}{{16,}}",
        "k_live_": r"[sr]k_live_[A-Za-z0-9]{16,}",
        "k_test_": r"[sr]k_test_[A-Za-z0-9]{16,}",
        "AKIA": r"AKIA[A-Z0-9]{16}",
        "ASIA": r"ASIA[A-Z0-9]{16}",
        "AIza": rf"AIza{_TOKEN}{{30,}}",
        r"_\w{30}": r"(?:gh[pousr]|github_pat|hf|npm|gsk)_"
        r"(?=[a-z_]{0,64}[A-Z0-9])[A-Za-z0-9_]{30,}",
        "glpat-": rf"glpat-{_TOKEN}{{20,}}",
        "xox": rf"xox[abeprs]-{_TOKEN}{{10,}}",
        "eyJ": rf"eyJ{_TOKEN}{{8,}}+\.{_TOKEN}{{8,}}+\.{_TOKEN}{{8,}}",
        "PRIVATE KEY": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
        r"(?:[^-]|-(?!--))*+(?:-+END[A-Z ]*-+)?",
    }.items()
]
_SECRET_NAMES = r"(?:api[ _-]?key|apiキー|secret(?:_access)?(?:_key)?|token|password|パスワード)"
_NAMED_SECRET = lazy.pattern(
    rf"(?:bearer |{_SECRET_NAMES}[\"']? ?(?:[:=]|is|は) ?[\"']?)"
    r"(?=[a-z_+/.-]{0,64}[0-9])([a-z0-9_+/.-]{15,}[a-z0-9]=*)"
)
_SECRET_HINTS = ("bearer", "api", "secret", "token", "password", "パスワード")
_SHORTEST_KEY = 15
_ASCII_LOWER = bytes.maketrans(bytes(range(65, 91)), bytes(range(97, 123)))


class Span(NamedTuple):
    """Where a text holds personal data, and of which kind."""

    start: int
    end: int
    kind: str
    sure: bool = True


class PersonalDataDetector:
    """Applies the built-in rules and the config's patterns, except to values that it allows."""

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
        by_rule = _by_rule if len(seen) <= SHORT else _by_rule.__wrapped__
        found = [
            Span(start - len(lead), end - len(lead), kind, sure)
            for start, end, kind, sure in by_rule(seen, identifiers_only)
            if start >= len(lead)
        ]
        for kind, pattern in self._patterns.items():
            for form in {text, narrow(text)}:
                found += [Span(a, b, kind) for a, b in pattern.spans(form) if a < b]
        return found and [s for s in merged(found) if not self.allows(text[s.start : s.end])]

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


@lru_cache(maxsize=1024)
def _by_rule(text: str, identifiers_only: bool) -> tuple[Span, ...]:
    rules = _IDENTIFIERS if identifiers_only else _RULES
    return tuple(span for rule in rules for span in rule(text))


def _emails(text: str) -> Iterator[Span]:
    if "@" in text or "%40" in text:
        yield from (Span(*match.span(), "email") for match in _EMAIL.finditer(text))


def _api_keys(text: str) -> Iterator[Span]:
    if len(text) < _SHORTEST_KEY:
        return
    for hint, pattern in _API_KEYS:
        if hint.search(text):
            yield from (Span(*match.span(), "api_key") for match in pattern.finditer(text))
    lower = text.encode(errors="replace").translate(_ASCII_LOWER).decode()  # no position moves
    if any(map(lower.__contains__, _SECRET_HINTS)):  # far quicker to look for
        yield from (Span(*match.span(1), "api_key") for match in _NAMED_SECRET.finditer(lower))


def _numbers(text: str) -> Iterator[Span]:
    """Numbers may stand side by side with only a space between, so the longest that fits wins."""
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
    if not _SHAPE.fullmatch(text, start, end):
        return None
    before, after = text[max(0, start - _CUE_REACH) : start], text[end : end + 8]
    found = _classify(text[start:end], before, after)
    if found is None:
        return None
    # Inside a longer code, such as a hash or ORD-090-1234-5678, digits prove little.
    glued = re.search(r"(?<!\\)[A-Za-z]$", before) or re.match(r"(?!x\d)[A-Za-z]", after)
    if glued and text[start:end].isdigit() and end - start < 10:
        return None
    coded = glued or re.search(r"[A-Za-z0-9][_-]$", before)
    named = re.search(r"(?i)(?:tel|fax)$", before)
    return Span(start, end, found[0], found[1] and bool(named or not coded))


def _classify(number: str, before: str, after: str) -> NumberKind | None:
    """The kind of personal data that a number is, by its shape and the words around it."""
    digits = re.sub(r"\D", "", number)
    if number.startswith("+"):
        return ("phone", True) if _international(number) else None
    cue = _cue(before)
    if number.count(".") == 3 and (address := _address(number)):
        return _ip_address(address, cue, before)
    return (
        _card(number, digits, cue)
        or _national_id(number, digits, cue)
        or _postal_code(number, cue, before, after)
        or _phone(number, digits, cue)
        or (("card", False) if cue == "card" and len(digits) == 12 else None)  # an old Maestro
    )


@lru_cache(maxsize=64)  # asked again for each number that starts at one place, and in each id
def _cue(before: str) -> str | None:
    """What the nearest keyword in the same clause says that the number is."""
    if _WORDLESS.fullmatch(before):
        return None
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", before).lower()
    clause = _ELSEWHERE.sub("", words, count=1) if _ELSEWHERE.match(words) else words
    cues = [
        match.lastgroup
        for match in _CUE.finditer(clause)
        # "Order no. 123" names the number. "About your order, ring 123" does not.
        if match.lastgroup != "other" or _NAMING.fullmatch(clause, match.end())
    ]
    return cues[-1] if cues else "other" if clause.endswith("#") else None


def _international(number: str) -> bool:
    import phonenumbers

    whole = phonenumbers.ValidationResult.IS_POSSIBLE
    try:
        possible = phonenumbers.is_possible_number_with_reason(phonenumbers.parse(number)) == whole
    except phonenumbers.NumberParseException:
        return False
    return possible and len(number) > 9 and not _DATE.match(number[1:])


def _address(number: str) -> ipaddress.IPv4Address | None:
    try:
        return ipaddress.IPv4Address(number)
    except ValueError:
        return None


def _ip_address(address: ipaddress.IPv4Address, cue: str | None, before: str) -> NumberKind | None:
    if address.is_loopback or address.is_unspecified or address.is_reserved:
        return None  # nobody's: this machine, or a netmask
    octets = address.packed
    like_a_version = max(octets) < 32 or octets[3] == 0 or re.search("[a-z]/$", before)
    like_a_router = address.is_private and octets[3] == 1
    doubtful = cue == "other" or like_a_version or like_a_router
    return "ip_address", cue == "ip_address" or not doubtful


def _card(number: str, digits: str, cue: str | None) -> NumberKind | None:
    grouped = _CARD_GROUPS.fullmatch(number)
    if not grouped and not (number == digits and 12 < len(digits) < 20):
        return None
    if luhn.is_valid(digits) and (cue == "card" or _CARD.fullmatch(digits)):
        return "card", cue != "other"
    likely = grouped or (len(digits) > 13 and luhn.is_valid(digits))
    return ("card", False) if cue == "card" or (likely and cue is None) else None


def _national_id(number: str, digits: str, cue: str | None) -> NumberKind | None:
    if re.fullmatch(r"\d{4}([ -]?)\d{4}\1\d{4}", number):
        if cue == "my_number" or my_number.is_valid(digits):
            return "my_number", cue in ("my_number", None)
    elif re.fullmatch(r"\d{3}([ -]?)\d\d\1\d{4}", number) and (
        cue == "ssn" or ("-" in number and ssn.is_valid(number))
    ):
        return "ssn", cue != "other"
    return None


def _postal_code(number: str, cue: str | None, before: str, after: str) -> NumberKind | None:
    if cue == "postal_code" and re.fullmatch(r"\d{3}[ -]?\d{4}|\d{5}(?:-\d{4})?", number):
        return "postal_code", True
    if re.fullmatch(r"\d{5}(?:-\d{4})?", number) and _AFTER_STATE.search(before):
        return "postal_code", True
    if re.fullmatch(r"\d{3}-?\d{4}", number) and _BEFORE_TOWN.match(after):
        return "postal_code", "-" in number
    if re.fullmatch(r"\d{3}-\d{4}", number) and cue is None:
        return "postal_code", False
    return None


def _phone(number: str, digits: str, cue: str | None) -> NumberKind | None:
    if _DATE.match(number):
        return None
    if _AMERICAN.fullmatch(number) or (len(digits) in (10, 11) and _JAPANESE.fullmatch(number)):
        return "phone", cue != "other"
    if cue == "phone" and 7 <= len(digits) <= 15:
        return "phone", len(digits) >= 10 or bool(re.fullmatch(r"\d{3}-\d{4}", number))
    return ("phone", False) if cue is None and _BARE_PHONE.fullmatch(number) else None


def _ipv6_addresses(text: str) -> Iterator[Span]:
    if not _COLONS.search(text):  # far quicker to look for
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
