"""Reads the numbers in English and Japanese prose: 1,250.5, 3 million, 1億2000万, 三千五百円."""

import re
import string
from collections.abc import Iterator
from decimal import Decimal

from kijun.records.texts import KANJI, narrow

_SMALL = {"十": 10, "百": 100, "千": 1000}
_LARGE = {"万": 10**4, "億": 10**8, "兆": 10**12}
_WORDS = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_KANJI_DIGITS = "〇一二三四五六七八九"
_AS_ARABIC = str.maketrans(_KANJI_DIGITS, "0123456789", ", ")

_DIGITS = r"[0-9]{0,40}(?:,[0-9]{3}(?![0-9])){0,12}(?:\.[0-9]{1,40})?"  # after the first digit
_NUMBER = re.compile(
    rf"[0-9{_KANJI_DIGITS}十百千](?:"
    rf"(?<=[0-9]){_DIGITS}(?:[eE][+-]?[0-9]{{1,3}}| ?(?i:{'|'.join(_WORDS)})(?![a-z])"
    rf"|(?: ?[十百千万億兆]{{1,2}}(?:[0-9]{_DIGITS})?){{0,12}})"
    rf"|(?<![0-9])[{_KANJI_DIGITS}十百千万億兆]{{0,30}})"
)
_PIECE = re.compile(r"[0-9.]+(?:e[+-]?[0-9]+)?|[a-z]+|.")
_MINUS = re.compile(r"(?:(?<![0-9A-Za-z%)])-[$¥￥€£]?|[▲△]|マイナス|minus )$")
_LETTERS = frozenset(string.ascii_letters)
_CURRENCIES = ("USD", "JPY", "EUR", "GBP")
# Kanji numerals are also parts of words (一般, 千葉, 十分), so they need a counter or an ending.
_COUNTER = re.compile(
    r"[円人個件回年月日歳才本枚台倍点名%秒つ匹冊階。]|時間|です|でした|になり|ドル|キロ|$"
)
_IN_A_WORD = re.compile(rf"(?![約計第額金])[{KANJI}]")


def numbers_in(text: str, backwards: bool = False) -> Iterator[tuple[Decimal, int, int]]:
    """Each number's value, start and end."""
    text = narrow(text)
    matches = _NUMBER.finditer(text)
    for match in reversed(list(matches)) if backwards else matches:
        written, (start, end) = match[0], match.span()
        before = text[max(0, start - 7) : start]
        if written[0].isascii():
            if before[-1:] in _LETTERS and not before.endswith(_CURRENCIES):
                continue  # part of a code, such as A4 or H2O
            if before.endswith(".") and not before[-2:-1].isalnum():
                written = "." + written.partition(".")[0]
        elif not _COUNTER.match(text, end) or (
            len(written) == 1 and _IN_A_WORD.match(before[-1:])  # 唯一です, but not 税込三千円
        ):
            continue
        value = Decimal(written) if written.isascii() and written.isdigit() else _value(written)
        minus = _MINUS.search(before)
        yield (-value, start - len(minus[0]), end) if minus else (value, start, end)


def _value(written: str) -> Decimal:
    total = group = Decimal(0)
    digits: Decimal | None = None
    for piece in _PIECE.findall(written.lower().translate(_AS_ARABIC)):
        if piece in _SMALL:
            group, digits = group + (1 if digits is None else digits) * _SMALL[piece], None
        elif unit := _LARGE.get(piece) or _WORDS.get(piece):
            total, group, digits = total + (group + (digits or 0)) * unit, Decimal(0), None
        else:
            digits = Decimal(piece)
    return total + group + (digits or 0)
