"""Checks on the values in an answer: against its reference, as numbers, and as JSON."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice, takewhile
from operator import eq
from typing import Any

from kijun import lazy
from kijun.core.agents import tools as schemas
from kijun.core.checks.text import ANSWER, InspectText, at
from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.records import json_text
from kijun.records.base import canonical
from kijun.records.checks import Equals, Number, RequiredFields
from kijun.records.findings import Finding
from kijun.records.outputs import Output, as_text
from kijun.records.texts import KANJI, narrow, one_width, path_text

_SMALL = {"十": 10, "百": 100, "千": 1000}
_LARGE = {"万": 10**4, "億": 10**8, "兆": 10**12}
_WORDS = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_KANJI_DIGITS = "〇一二三四五六七八九"
_AS_ARABIC = str.maketrans(_KANJI_DIGITS, "0123456789", ", \\{}'\u2019")

# Between thousands: a comma, also as LaTeX writes it, or an apostrophe.
_GROUPS = r"(?:(?:,|\{,\}|\\,|['\u2019])[0-9]{3}(?![0-9])){0,12}"
_DIGITS = rf"[0-9]{{0,40}}{_GROUPS}(?:\.[0-9]{{1,40}})?"  # after the first digit
_THIN_SPACES = "\u00a0\u2009\u202f"
_THIN_SPACE = lazy.pattern(rf"[{_THIN_SPACES}](?<=\d.)(?=\d{{3}})")
_PLAIN = f"[0-9]{_DIGITS}"
_WHOLE = r"(?:(?P<whole>[0-9]{1,9})"  # of a mixed number, such as 1 1/2
_FRACTIONS = [
    lazy.pattern(pattern)
    for pattern in (
        rf"{_WHOLE} ?)?\\[dt]?frac *\{{(?P<top>-?{_PLAIN})\}} *\{{(?P<bottom>{_PLAIN})\}}",
        rf"{_WHOLE} ?)?\\[dt]?frac *(?P<top>[0-9])(?P<bottom>[0-9])",
        # Three numbers with slashes are a date.
        rf"(?<![0-9/.]){_WHOLE} (?=[0-9]{{1,2}}[/⁄]))?(?P<top>(?>{_PLAIN}))[/⁄]"
        rf"(?P<bottom>(?>{_PLAIN}))(?!/[0-9])",
        rf"(?P<bottom>{_PLAIN}|[{_KANJI_DIGITS}十百千]{{1,6}})分の"
        rf"(?P<top>{_PLAIN}|[{_KANJI_DIGITS}十百千]{{1,6}})",
        rf"{_WHOLE} ?)?(?P<sign>[¼-¾⅐-⅞])",
    )
]
_POWER = lazy.pattern(
    rf"(?P<base>{_PLAIN}) ?(?:\\times|\\cdot|[×x*]) ?10\^\{{?(?P<power>[+-]?[0-9]{{1,3}})\}}?"
)
_SLASHED = lazy.pattern(r"/(?<=[0-9]/)[0-9]")
_FRACTION_SIGN = lazy.pattern("[⁄¼-¾⅐-⅞]")
_NUMBER = lazy.pattern(
    rf"[0-9{_KANJI_DIGITS}十百千](?:"
    rf"(?<=[0-9]){_DIGITS}(?:[eE][+-]?[0-9]{{1,3}}| ?(?i:{'|'.join(_WORDS)})(?![a-z])"
    rf"|(?: ?[十百千万億兆]{{1,2}}(?:[0-9]{_DIGITS})?){{0,12}})"
    rf"|(?<![0-9])[{_KANJI_DIGITS}十百千万億兆]{{0,30}})"
)
_GAP = lazy.pattern(r"[\n。、]|[a-z] ")  # which no number spans
_STRETCH = 60  # characters that are read at a time, from the end
_PIECE = lazy.pattern(r"[0-9.]+(?:e[+-]?[0-9]+)?|[a-z]+|.")
_MINUS = lazy.pattern(r"(?:(?<![0-9A-Za-z%)])-[$¥￥€£]?|[▲△]|マイナス|minus )$")
_LETTERS = frozenset(string.ascii_letters)
_CURRENCIES = ("USD", "JPY", "EUR", "GBP")
# Kanji numerals are also parts of words (一般, 千葉, 十分), so they need a counter or an ending.
_COUNTER = lazy.pattern(
    r"[円人個件回年月日歳才本枚台倍点名%秒つ匹冊階。]|時間|です|でした|になり|ドル|キロ|$"
)
_IN_A_WORD = lazy.pattern(rf"(?![約計第額金])[{KANJI}]")


def numbers_in(text: str, backwards: bool = False) -> Iterator[tuple[Decimal, int, int]]:
    """Each number's value, start and end."""
    if not text.isascii():
        thin = any(map(text.__contains__, _THIN_SPACES))
        text = narrow(_THIN_SPACE.sub(",", text) if thin else text)
    if not _may_be_compound(text):
        return _simple_numbers(text, backwards)
    found: list[tuple[Decimal, int, int]] = []

    def take(match: re.Match[str]) -> str:
        """Note a fraction or a power of ten, and blank it so that its parts are not read again."""
        if (value := _compound_value(match.groupdict())) is None:
            return match[0]
        found.append(_signed(value, text, *match.span()))
        return "_" * len(match[0])

    rest = text
    for pattern in (*_FRACTIONS, _POWER):
        rest = pattern.sub(take, rest)
    found += _simple_numbers(rest, backwards=False)
    return iter(sorted(found, key=lambda number: number[1], reverse=backwards))


def _may_be_compound(text: str) -> bool:
    """Whether it may hold a fraction or a power of ten. A single character is quickest to find."""
    return bool(
        ("\\" in text and "frac" in text)
        or ("^" in text and "10^" in text)
        or ("/" in text and _SLASHED.search(text))
        or (not text.isascii() and ("分の" in text or _FRACTION_SIGN.search(text)))
    )


def _compound_value(parts: dict[str, str]) -> Decimal | None:
    if "power" in parts:
        return _value(parts["base"]).scaleb(int(parts["power"]))
    if "sign" in parts:
        top, bottom = unicodedata.normalize("NFKC", parts["sign"]).split("⁄")
    else:
        top, bottom = parts["top"], parts["bottom"]
    if not (divisor := _value(bottom)):
        return None
    value = int(parts.get("whole") or 0) + _value(top.lstrip("-")) / divisor
    return -value if top.startswith("-") else value


def _signed(value: Decimal, text: str, start: int, end: int) -> tuple[Decimal, int, int]:
    minus = _MINUS.search(text[max(0, start - 7) : start])
    return (-value, start - len(minus[0]), end) if minus else (value, start, end)


def _simple_numbers(text: str, backwards: bool) -> Iterator[tuple[Decimal, int, int]]:
    for match in _from_the_end(text) if backwards else _NUMBER.finditer(text):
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
        yield _signed(value, text, start, end)


def _from_the_end(text: str) -> Iterator[re.Match[str]]:
    """The numbers in reverse, a stretch at a time, since only the last is usually wanted."""
    end = len(text)
    while end:
        gap = _GAP.search(text, end - _STRETCH, end - 1) if end > _STRETCH else None
        start = gap.end() if gap else 0
        yield from reversed(list(_NUMBER.finditer(text, start, end)))
        end = start


def _value(written: str) -> Decimal:
    """The value of a number in digits, kanji or both, such as 1.2 million or 3万5千."""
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


def equals(entry: Equals) -> InspectText:
    def form(text: str) -> str:
        even = one_width(_sorted_json(text))
        return even.casefold() if entry.ignore_case else even

    def same_words(text: str, reference: str) -> bool:
        words = form(reference).split()
        return form(text).split(maxsplit=len(words)) == words

    def inspect(text: str, output: Output) -> Iterator[Finding]:
        if (given := output.get("reference")) is None:
            yield Finding(tr("There is no reference to compare it with."), "reference")
        elif text != (reference := as_text(given)) and not same_words(text, reference):
            shared = sum(takewhile(bool, map(eq, text, reference)))
            yield Finding(tr("It differs from the reference."), at(shared), text)

    return inspect


def number(entry: Number) -> InspectText:
    tolerance = Decimal(str(entry.tolerance))  # in binary, 1.1 is more than 0.1 from 1

    def inspect(text: str, output: Output) -> Iterator[Finding]:
        wanted = {value for value, _, _ in numbers_in(as_text(output.get("reference")))}
        if len(wanted) != 1:
            yield Finding(tr("The reference does not hold exactly one number."), "reference")
            return
        (reference,) = wanted
        allowed = tolerance * abs(reference) if entry.relative else tolerance
        found = numbers_in(text, backwards=entry.pick == "last")
        misses = []
        for value, start, end in islice(found, None if entry.pick == "any" else 1):
            if abs(value - reference) <= allowed:
                return
            misses.append((abs(value - reference), start, end))
        if not misses:
            yield Finding(tr("It holds no number."), ANSWER)
            return
        _, start, end = min(misses)
        yield Finding(tr("The number differs from the reference."), at(start), text[start:end])

    return inspect


def _sorted_json(text: str) -> str:
    """An object or list in one spelling, whatever its order of keys and its spacing."""
    try:
        return canonical(json_text.loads(text)).decode() if text.lstrip()[:1] in "{[" else text
    except json_text.NotJson:
        return text


def json_schema(schema: Any, where: str) -> InspectText:
    import jsonschema_rs

    validator = schemas.validator(schema, where)

    def inspect(answer: Any) -> Iterator[Finding]:
        for error in validator.iter_errors(answer):
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
                raise KijunError(
                    tr("{where}: a pattern of the schema takes too long to match.", where=where),
                    tr("Rewrite it without a repeat inside a repeat, such as (a|aa)+ or (.*)*."),
                )
            place = path_text(ANSWER, error.instance_path)
            yield Finding(
                tr("It breaks the schema's `{keyword}`.", keyword=error.kind.name),
                place,
                error.message,
            )

    return _on_json(inspect)


def required_fields(entry: RequiredFields) -> InspectText:
    def inspect(answer: Any) -> Iterator[Finding]:
        for name in entry.fields:
            value = _field(answer, name)
            if value is None or (isinstance(value, str) and not value.strip()):
                yield Finding(tr("The field is missing or empty."), f"{ANSWER}.{name}")

    return _on_json(inspect)


def _field(value: Any, name: str) -> Any:
    """The value at `name`: a key, or a path of keys and list positions with dots between."""
    if isinstance(value, list):
        value = {str(position): item for position, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    first, dot, rest = name.partition(".")
    return _field(value.get(first), rest) if dot and name not in value else value.get(name)


def _on_json(inspect: Callable[[Any], Iterator[Finding]]) -> InspectText:
    def on_text(text: str, _: Output) -> Iterator[Finding]:
        try:
            answer = json_text.loads(text)
        except json_text.NotJson as error:
            if text.lstrip().startswith("```"):
                yield Finding(tr("It is not JSON: it is inside a code fence."), at(error.pos))
            else:
                yield Finding(tr("It is not JSON: {why}.", why=error.msg), at(error.pos))
        else:
            yield from inspect(answer)

    return on_text
