"""What a run of digits is, from its shape, its check digit and the words just before it."""

import ipaddress
import re
from functools import lru_cache

from stdnum import luhn
from stdnum.jp import in_ as my_number
from stdnum.us import ssn

from kijun.records.texts import KANJI

# A kind, and whether it is sure. What is only likely is masked, but refuses and fails nothing.
Reading = tuple[str, bool]

# All that `read` can accept: a ZIP code, an IP address, or seven digits or more.
SHAPE = re.compile(r"(?=.{5,24}\Z)(?:\d{5}|\d+(?:\.\d+){3}|(?:\D*+\d){7}.*)")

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
_CUE = re.compile(
    "|".join(
        f"(?P<{kind}>"
        + "|".join(f"(?<![a-z]){w}s?(?![a-z])" if w.isascii() else w for w in words.split("|"))
        + ")"
        for kind, words in _CUES.items()
    )
)
_WORDLESS = re.compile(r"[0-9 .()+-]*")
_NAMING = re.compile(r"(?:numbers?|num|no|id|code|is|was|番号|コード|[はがのを]|[\W\d_])*")
# A cue stops at another number, at the placeholder of one, and at the end of its clause.
_ELSEWHERE = re.compile(r"(?s).*(?:[0-9]{2}|_[0-9]>|[。;]|[a-z]{4}[.!?] |\", ?\")")
_CARD = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|6\d|35)\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}"
)
_CARD_GROUPS = re.compile(r"\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5})")
_AMERICAN = re.compile(r"(?:(?:00)?1[ .-])?(?:\(\d{3}\) ?\d{3}[ .-]?|\d{3}([.-])\d{3}\1)\d{4}")
_JAPANESE = re.compile(r"\(?0[1-9]\d{0,3}(?:\) ?|[ .(-])\d{1,4}[ .)-]\d{3,4}|0[5789]0-?\d{8}")
_BARE_PHONE = re.compile(r"\(?0[1-9](?:\)? ?\d){8,9}|[2-9]\d\d ?\d{3} ?\d{4}")
_DATE = re.compile(r"\d{4}([./-])\d\d?\1\d\d?(?!\d)|\d\d?([./-])\d\d?\2\d{4}|\d+\.\d+$")
_STATES = (
    "AL AK AZ AR CA CO CT DE DC FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MO MT NE NV NH NJ "
    "NM NY NC ND OH OK OR PA PR RI SC SD TN TX UT VT VA WA WV WI WY"
)
_AFTER_STATE = re.compile(f"[a-z], (?:{_STATES.replace(' ', '|')}),? $")
_BEFORE_TOWN = re.compile(rf"\s?[{KANJI}]{{1,5}}[都道府県市区]")


def read(number: str, before: str, after: str) -> Reading | None:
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


@lru_cache(maxsize=1)  # each reading that starts at one place asks
def _cue(before: str) -> str | None:
    """What the nearest telling word of the same clause says that the number is."""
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


def _ip_address(address: ipaddress.IPv4Address, cue: str | None, before: str) -> Reading | None:
    if address.is_loopback or address.is_unspecified or address.is_reserved:
        return None  # nobody's: this machine, or a netmask
    octets = address.packed
    like_a_version = max(octets) < 32 or octets[3] == 0 or re.search("[a-z]/$", before)
    like_a_router = address.is_private and octets[3] == 1
    doubtful = cue == "other" or like_a_version or like_a_router
    return "ip_address", cue == "ip_address" or not doubtful


def _card(number: str, digits: str, cue: str | None) -> Reading | None:
    grouped = _CARD_GROUPS.fullmatch(number)
    if not grouped and not (number == digits and 12 < len(digits) < 20):
        return None
    if luhn.is_valid(digits) and (cue == "card" or _CARD.fullmatch(digits)):
        return "card", cue != "other"
    likely = grouped or (len(digits) > 13 and luhn.is_valid(digits))
    return ("card", False) if cue == "card" or (likely and cue is None) else None


def _national_id(number: str, digits: str, cue: str | None) -> Reading | None:
    if re.fullmatch(r"\d{4}([ -]?)\d{4}\1\d{4}", number):
        if cue == "my_number" or my_number.is_valid(digits):
            return "my_number", cue in ("my_number", None)
    elif re.fullmatch(r"\d{3}([ -]?)\d\d\1\d{4}", number) and (
        cue == "ssn" or ("-" in number and ssn.is_valid(number))
    ):
        return "ssn", cue != "other"
    return None


def _postal_code(number: str, cue: str | None, before: str, after: str) -> Reading | None:
    if cue == "postal_code" and re.fullmatch(r"\d{3}[ -]?\d{4}|\d{5}(?:-\d{4})?", number):
        return "postal_code", True
    if re.fullmatch(r"\d{5}(?:-\d{4})?", number) and _AFTER_STATE.search(before):
        return "postal_code", True
    if re.fullmatch(r"\d{3}-?\d{4}", number) and _BEFORE_TOWN.match(after):
        return "postal_code", "-" in number
    if re.fullmatch(r"\d{3}-\d{4}", number) and cue is None:
        return "postal_code", False
    return None


def _phone(number: str, digits: str, cue: str | None) -> Reading | None:
    if _DATE.match(number):
        return None
    if _AMERICAN.fullmatch(number) or (len(digits) in (10, 11) and _JAPANESE.fullmatch(number)):
        return "phone", cue != "other"
    if cue == "phone" and 7 <= len(digits) <= 15:
        return "phone", len(digits) >= 10 or bool(re.fullmatch(r"\d{3}-\d{4}", number))
    return ("phone", False) if cue is None and _BARE_PHONE.fullmatch(number) else None
