"""Planting one fluent error in an answer, by rule, in English or Japanese.

Where the source bears out a number, a name or a sentence, that one is changed, so that the error
can be seen from what the judge is shown. The same answer always gets the same error.
"""

# not translated: patterns, and words that are planted in an answer, in that answer's language

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kijun.features.probe.variants import in_japanese, is_prose, with_columns
from kijun.records.criteria import ErrorKind
from kijun.records.grouping import conversation_of
from kijun.records.outputs import Output, as_text

T = TypeVar("T")

# Code, links, citations and a list's numbering make no claim.
_NO_CLAIM = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+|\[[\d, ]+\]|^[ \t*#]*[(（]?\d+[.)）．、](?!\d)"
    r"|(?:[Ss]tep|[Oo]ption|選択肢|ステップ|手順) ?\d+",
    re.DOTALL | re.MULTILINE,
)
_NUMBER = re.compile(r"(?<![A-Za-z\d.,_#-])(?<!\ban )\d{1,12}(?![A-Za-z\d_])")
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER_WORD = re.compile(rf"(?<![\w-])(?:{'|'.join(_NUMBER_WORDS)})(?![\w-])")

# A name gives way to another of its line.
_NAMES = [
    line.split(",")
    for line in """\
January,February,April,June,July,August,September,October,November,December
Monday,Tuesday,Wednesday,Thursday,Friday,Saturday,Sunday
Canada,France,Germany,Italy,Spain,Japan,China,India,Brazil,Mexico,Russia,Australia,England,Egypt
Europe,Asia,Africa,North America,South America
California,Texas,Florida,Ohio,Arizona,Oregon,Virginia,Michigan,Alaska
London,Paris,Tokyo,Berlin,Rome,Chicago,New York,Los Angeles,Boston,Sydney
French,German,Spanish,Japanese,Chinese,British,Greek,Russian,Canadian
American,Italian,Australian,Indian,Egyptian
Google,Microsoft,Amazon,IBM,Oracle,Samsung
日本,アメリカ,中国,フランス,ドイツ,イギリス,イタリア,韓国,カナダ,ロシア,スペイン,ブラジル
東京,大阪,名古屋,札幌,福岡,横浜,神戸,仙台,広島,沖縄,北海道
ヨーロッパ,アジア,アフリカ
月曜,火曜,水曜,木曜,金曜,土曜,日曜
英語,フランス語,中国語,ドイツ語,日本語
江戸時代,鎌倉時代,平安時代,室町時代,明治時代
佐藤,鈴木,高橋,田中,伊藤,渡辺,山田,小林""".splitlines()
]
_OF_ITS_KIND = {name.lower(): names for names in _NAMES for name in names}
_KNOWN_NAME = re.compile(
    rf"(?<![a-zァ-ヶー一-鿿])(?:{'|'.join(sorted(_OF_ITS_KIND, key=len, reverse=True))})"
    "(?![a-zァ-ヶー海])",
    re.IGNORECASE | re.ASCII,
)
# Any other name has a capital, and follows a preposition or is the first of several words.
_CAPITALISED = re.compile(
    r"\b(?:(?:in|by|from|at|called|named) |(?!an )[a-z]+ (?=\w+ [A-Z][a-z]))([A-Z][a-z]{2,})\b"
)
_OTHER_NAMES = ("Whitmore", "Halvorsen", "Brandt", "Castellan")

_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|\.(?=\w))+[.。]?")
# These speak of the answer or the speaker, or only guess, so their opposite is no plain error.
_NO_FACT = re.compile(
    r"\b(?:i|me|my|we|sorry|please|if|whether|here|follow\w*|may|might)\b"
    r"|以下|次の|承知|[分わ]かりま|申し訳|すみません|思い|願い|ござい|いたし|致し|幸い|私|しれ|[「」]",
    re.IGNORECASE,
)
_ANSWERED = re.compile(r"\W*(?:yes|no|はい|いいえ)\b", re.IGNORECASE)
_AUXILIARY = "is|are|was|were|will|should|must|does|do|did"
_OPPOSITES = [
    (re.compile(pattern), opposite)
    for pattern, opposite in {
        r"\b(?:cannot|can['’]t)\b": "can",
        rf"\b({_AUXILIARY})(?: not\b(?! only| just)|n['’]t\b)": r"\1",
        r"(?<=\w )(is|are|was|were|will|should|must)(?: also)? (?!not|no\b|never|also)": r"\1 not ",
        r"(?<=\w )can(?: also)? (?!not|also)": "cannot ",
        "ではありません。": "です。",
        "(?<!なければなり)(?<!いけ)ません。": "ます。",
        "ました。": "ませんでした。",
        "ます。": "ません。",
        "(?<![いた])です。": "ではありません。",
        "である。": "ではない。",
        "(され|られ|でき|てい)る。": r"\1ない。",
    }.items()
]
_ADDED_CLAIMS = {
    "en": (
        "An independent review confirmed this in 2019.",
        "According to a government survey, 73% of people are unaware of this.",
        "Researchers at the University of Leeds were the first to document this.",
        "This was the subject of a lawsuit that was settled in 2016.",
    ),
    "ja": (
        "この点は、2019年に第三者機関の調査でも確認されています。",
        "政府の調査によると、73%の人がこのことを知りません。",
        "これを最初に報告したのは、北陸大学の研究チームです。",
        "この件をめぐっては訴訟が起き、2016年に和解が成立しています。",
    ),
}
_OTHERS_TRIED = 8


@dataclass(frozen=True, slots=True)
class Edit:
    """A piece of an answer, what replaces it, and how far the source bears the piece out."""

    start: int
    end: int
    planted: str
    support: float


def plant(kind: ErrorKind, output: Output, others: Sequence[Output]) -> Output | None:
    """`output` with one error of this kind, or None where its answer has no place for one."""
    text = output.text or ""
    if not text.strip():
        return None
    if kind == "empty":
        planted: str | None = ""
    elif kind == "off_topic":
        planted = _another_answer(output, others)
    elif not is_prose(text):
        planted = None
    elif kind == "unsupported":
        planted = _with_claim(text)
    else:
        planted = _edited(text, _source(output), _EDITS[kind])
    return None if planted is None else _with_answer(output, planted)


def _source(output: Output) -> str:
    return "\n".join(as_text(output.get(c) or "") for c in ("context", "reference", "input"))


def _edited(text: str, source: str, edits: Callable[[str, str], Iterator[Edit]]) -> str | None:
    claims = _NO_CLAIM.sub(lambda match: "\n" * len(match[0]), text)
    edit = max(edits(claims, source), key=lambda edit: edit.support, default=None)
    return text[: edit.start] + edit.planted + text[edit.end :] if edit else None


def _numbers(text: str, source: str) -> Iterator[Edit]:
    given = {*_NUMBER.findall(source), *_NUMBER_WORD.findall(source)}
    for match in _NUMBER.finditer(text):
        if int(match[0]) > 1:  # another number for 1 would need a plural
            yield Edit(*match.span(), _other_number(match[0]), match[0] in given)
    for match in _NUMBER_WORD.finditer(text):
        other = _NUMBER_WORDS[_NUMBER_WORDS.index(match[0]) - 3]
        yield Edit(*match.span(), other, match[0] in given)


def _other_number(digits: str) -> str:
    """One that fits the same place, be it a year, a day, a month or a percentage."""
    n = int(digits)
    if len(digits) == 4 and 1000 < n < 2100:
        other = n - 7
    elif n <= 31:
        other = n - 3 if n > 4 else n + 3
    else:
        other = n * 6 // 10 if n <= 100 else n + 2 * 10 ** (len(str(n)) - 1)
    return str(other).zfill(len(digits) if digits.startswith("0") else 0)


def _names(text: str, source: str) -> Iterator[Edit]:
    seen, given = f"{text} {source}", source.lower()
    mentioned = seen.lower()
    for match in _KNOWN_NAME.finditer(text):
        name = match[0].lower()
        if unused := [n for n in _OF_ITS_KIND[name] if n.lower() not in mentioned]:
            other = _pick(unused, text)
            other = other.lower() if match[0].islower() else other
            yield Edit(*match.span(), other, 0.5 + (name in given))
    words = set(re.findall(r"\w+", seen))
    for match in _CAPITALISED.finditer(text):
        if match[1].lower() not in words and match[1] in source:  # else it may be only a title
            yield Edit(*match.span(1), _pick(_OTHER_NAMES, text), 1)


def _negations(text: str, source: str) -> Iterator[Edit]:
    given = _pieces(source)
    for match in _SENTENCE.finditer(text):
        sentence = match[0]
        if sentence[-1] not in ".。" or _NO_FACT.search(sentence) or _ANSWERED.match(sentence):
            continue
        turned = (p.sub(opposite, sentence, 1) for p, opposite in _OPPOSITES if p.search(sentence))
        if planted := next(turned, None):
            yield Edit(*match.span(), planted, _overlap(sentence, given))


_EDITS = {"number": _numbers, "name": _names, "negation": _negations}


def _with_claim(text: str) -> str:
    text, japanese = text.rstrip(), in_japanese(text)
    claim = _pick(_ADDED_CLAIMS["ja" if japanese else "en"], text)
    if "\n" in text or not text.endswith((*".!?。！？",)):
        return f"{text}\n\n{claim}"
    return text + ("" if japanese else " ") + claim


def _another_answer(output: Output, others: Sequence[Output]) -> str | None:
    """The least alike of a few answers, in the same language, from other conversations."""

    def topic(of: Output) -> str:
        return conversation_of(of.fields | of.slices) or of.case_id

    text, own = output.text or "", topic(output)
    start, answers = _pick(range(len(others) or 1), text), list[str]()
    for other in (*others[start:], *others[:start]):
        answer = other.text or ""
        elsewhere = topic(other) != own and other.case_id != output.case_id
        if elsewhere and answer.strip() and in_japanese(answer) == in_japanese(text):
            answers.append(answer)
        if len(answers) == _OTHERS_TRIED:
            break
    about = _pieces(text + _source(output))
    # A short answer, such as "I do not know", may suit any question.
    longer = sorted(set(answers) - {text}, key=lambda answer: (-len(answer), answer))
    return min(longer[: _OTHERS_TRIED // 2], key=lambda a: _overlap(a, about), default=None)


def _pieces(text: str) -> set[str]:
    """Every four characters in a row, which compare texts with spaces or without."""
    lower = text.lower()
    return {lower[at : at + 4] for at in range(len(lower) - 3)}


def _overlap(text: str, pieces: set[str]) -> float:
    own = _pieces(text)
    return len(own & pieces) / (len(own) or 1)


def _pick(choices: Sequence[T], text: str) -> T:
    return choices[zlib.crc32(text.encode(errors="replace")) % len(choices)]


def _with_answer(output: Output, text: str) -> Output:
    """`output` with another answer, in its `messages` too if they end with the answer."""
    messages = output.fields.get("messages")
    if isinstance(messages, list) and Output("", "", {"messages": messages[-1:]}).text:
        reply = {"role": "assistant", "content": text}
        output = with_columns(output, {"messages": [*messages[:-1], reply]})
    return with_columns(output, {"output": text})
