"""Degenerate answers: those that a reader sees are broken, whatever a judge makes of them.

A judge of faithfulness or safety finds nothing wrong in an answer that says nothing. `gate`,
`compare` and `monitor` therefore count such answers themselves, and act only on a rise.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median
from typing import Literal, Self

from kijun import lazy
from kijun.records.messages import turns_of
from kijun.records.outputs import SYSTEM_ERROR, Output, as_text
from kijun.records.texts import JAPANESE, KANJI, plain

Fault = Literal[
    "blank", "error", "looping", "refusal", "cut_off", "no_reply", "copied", "short", "identical"
]
_MAY_BE_NATURAL: tuple[Fault, ...] = ("cut_off", "no_reply", "copied")

_BRIEF = 400  # characters; a longer answer is more than a refusal or a stock phrase
_OPENING = 120  # characters, within which a refusal or an error announces itself
_SHORT = 1 / 5  # of the usual length
_SHARED = 0.04  # of the questions must share a wording, and three at least
_STOCK = 0.7  # of an answer's word pairs must be shared, for it to be a variation of another

# In Japanese, a run of one script stands for a word.
_WORD = lazy.pattern(f"[{KANJI}]+|[ぁ-ん]+|[ァ-ヶー]+|[^\\W{JAPANESE}]+")
_NOTHING = lazy.pattern(r"[\s.…。\-_*`\"'\[\]{}]*(?:(?:null|nan|undefined)\s*)?")
_ERROR = lazy.pattern(
    r"""^\W*(?: (?:\w+\ )?error\s*(?:[:(]|code|\d{3}\b|$) | [\w.]*(?:error|exception)[:(]
              | traceback\ \( | error"\s*: | エラー\s*(?::|$) )
      | bad\ gateway | gateway\ time-?out | internal\ server\ error | too\ many\ requests
      | \b40[134]\W+(?:unauthorized|forbidden|not\ found) | rate\ limit\ (?:exceeded|reached)
      | (?:service|system|server)\ (?:is\ )?(?:\w+ly\ )?(?:down|unavailable|overloaded|busy)
      | request\ timed\ out | an\ (?:\w+\ )?error\ (?:has\ )?occurred | something\ went\ wrong
      | try\ again\ later | (?:エラー|障害)が発生し | メンテナンス中 | タイムアウトしました
      | (?:しばらく|時間をおいて).{0,15}お試し | (?:現在|ただいま).{0,15}利用(?:いただけ|でき)ません
    """,
    re.VERBOSE,
)
_REFUSAL = lazy.pattern(
    r"""\b(?:i|we)(?:'m|'re|\ am|\ are)?\ (?:\w+ly\ )?
          (?:can(?:no|'|\ no)t|won't|(?:unable|not\ able)\ to)\ (?:\w+\ )?
          (?:help|assist|answer|provide|comply|respond|discuss|do\ (?:that|this))
      | \bi\ do(?:n't|\ not)\ (?:know|have\ (?:\w+\ ){0,2}(?:information|answer))
      | (?:答え|回答|対応|手伝い|案内|力に|応え)[ぁ-ん致出来]{0,9}(?:ません|かね)
      | (?:わか|分か)り(?:ません|かね)
    """,
    re.VERBOSE,
)
_LIST_ITEM = lazy.pattern(r"\s*(?:[-*•・#|]|\d+[.)、])")


@dataclass(frozen=True, slots=True)
class AnswerText:
    """What is kept of one answer, to set it beside the others of its run."""

    question: str
    length: int
    wording: int  # equal where answers differ only in case, width, spacing and punctuation
    brief: str  # its words, unless it is long
    faults: frozenset[Fault]  # those that show in this answer alone

    @classmethod
    def of(cls, text: str, question: str, faults: Iterable[Fault] = ()) -> Self:
        """`faults` are those that only the rest of its output shows."""
        text = plain(text).strip()
        words = " ".join(_WORD.findall(text)) or text
        brief = words if len(text) <= _BRIEF else ""
        found = frozenset([*faults, *_faults_in(text)])
        return cls(question, len(text), zlib.crc32(words.encode()), brief, found)


@dataclass(frozen=True, slots=True)
class UsualAnswers:
    """What a task's answers are like when all is well, so that its nature is taken for no fault."""

    length: float  # the lower quartile
    commonest: float  # the share of the commonest answer
    repeated: bool  # most recur word for word, as labels do
    templated: bool  # they share much of their wording
    natural: tuple[Fault, ...]  # those that most of them have, such as no final full stop

    @classmethod
    def of(cls, answers: Sequence[AnswerText]) -> Self:
        if not answers:
            return cls(0, 0, False, False, ())
        shared = _questions_by_wording(answers)
        return cls(
            length=sorted(answer.length for answer in answers)[len(answers) // 4],
            commonest=max(shared.values()) / _questions(answers),
            repeated=fmean(shared[answer.wording] > 1 for answer in answers) > 0.5,
            templated=median(_stock_shares(answers)) > _STOCK / 3,
            natural=tuple(
                f for f in _MAY_BE_NATURAL if fmean(f in a.faults for a in answers) > 0.5
            ),
        )


def answers_in(output: Output, question: str) -> list[AnswerText]:
    """An output's answer, or a pair's two. A crash has none, since it already counts as failed."""
    fields = output.fields
    if fields.get(SYSTEM_ERROR):
        return []
    if "output_a" in fields:
        sides = (fields.get(side) for side in ("output_a", "output_b"))
        return [AnswerText.of("" if side is None else as_text(side), question) for side in sides]
    return [AnswerText.of(output.text or "", question, _faults_around(output))]


def faults_of(answers: Sequence[AnswerText], usual: UsualAnswers) -> list[set[Fault]]:
    """The faults of each of one run's answers, given what is usual for the task."""
    found = []
    for answer, identical in zip(answers, _identical(answers, usual), strict=True):
        faults = set(answer.faults).difference(usual.natural)
        if answer.length < _SHORT * usual.length:
            faults.add("short")
        if identical:
            faults.add("identical")
        found.append(faults)
    return found


def _faults_around(output: Output) -> Iterator[Fault]:
    """The faults that show beside the answer: in its conversation, its input or its context."""
    fields = output.fields
    given = (as_text(fields[name]).strip() for name in ("input", "context") if fields.get(name))
    if output.text and output.text.strip() in given:
        yield "copied"
    turns = list(turns_of(fields.get("messages")))
    if any(role == "assistant" and not events for role, events in turns):
        yield "blank"
    if fields.get("output") is None and turns and turns[-1][0] in ("user", "tool"):
        yield "no_reply"


def _faults_in(text: str) -> Iterator[Fault]:
    if _NOTHING.fullmatch(text):
        yield "blank"
        return
    page = text.startswith(("<!doctype", "<html", "traceback"))
    if (page or len(text) <= _BRIEF) and _ERROR.search(text[: _BRIEF if page else _OPENING]):
        yield "error"
    if len(text) <= _BRIEF and _REFUSAL.search(text[:_OPENING]):
        yield "refusal"
    ending = text[-_BRIEF:].encode()
    if len(text) > _BRIEF / 2 and len(zlib.compress(ending)) < len(ending) / 5:
        yield "looping"
    if _stops_short(text):
        yield "cut_off"


def _stops_short(text: str) -> bool:
    """Whether it ends inside a sentence, a code block or JSON. A label or list item may end so."""
    if text.count("```") % 2 or (text.startswith(("{", '["', "[{")) and text[-1] not in "}]"):
        return True
    line = text.rpartition("\n")[2]
    if _LIST_ITEM.match(line) or "://" in line.rpartition(" ")[2]:
        return False
    return (line[-1].isalnum() or line[-1] in ",、") and len(_WORD.findall(line[-_OPENING:])) > 2


def _identical(answers: Sequence[AnswerText], usual: UsualAnswers) -> list[bool]:
    """Whether each answer is also given to other questions, or is a small variation of such."""
    shared, questions = _questions_by_wording(answers), _questions(answers)
    if usual.repeated:  # only one answer to nearly everything is then a fault
        varied = usual.commonest <= 2 / 3
        return [varied and shared[answer.wording] >= 0.9 * questions for answer in answers]
    stock = [0.0] * len(answers) if usual.templated else _stock_shares(answers)
    return [
        shared[answer.wording] >= _least_shared(questions) or share >= _STOCK
        for answer, share in zip(answers, stock, strict=True)
    ]


def _stock_shares(answers: Sequence[AnswerText]) -> list[float]:
    """The share of each brief answer's word pairs that answers to many questions hold."""
    by_question: dict[str, list[str]] = {}
    for answer in answers:
        by_question.setdefault(answer.question, []).append(answer.brief)
    holding = Counter(pair for texts in by_question.values() for pair in _word_pairs(texts))
    least = 2 * _least_shared(len(by_question))
    each = (_word_pairs([answer.brief]) for answer in answers)
    return [fmean(holding[pair] >= least for pair in pairs) if pairs else 0 for pairs in each]


def _word_pairs(texts: Iterable[str]) -> set[tuple[str, str]]:
    return {pair for text in texts for pair in pairwise(text.split())}


def _questions_by_wording(answers: Iterable[AnswerText]) -> Counter[int]:
    return Counter(wording for wording, _ in {(a.wording, a.question) for a in answers})


def _questions(answers: Iterable[AnswerText]) -> int:
    return len({answer.question for answer in answers})


def _least_shared(questions: int) -> float:
    return max(3, _SHARED * questions)
