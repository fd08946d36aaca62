"""Degenerate answers: those that a reader sees are broken, whatever a judge makes of them.

A judge of faithfulness or safety finds nothing wrong in an answer that says nothing. `gate`,
`compare` and `monitor` therefore count such answers themselves, and act only on a rise.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from statistics import fmean, median
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from kijun import lazy
from kijun.records.messages import turns_of
from kijun.records.outputs import SYSTEM_ERROR, Output, as_text
from kijun.records.texts import JAPANESE, KANJI, plain

Fault = Literal[
    "blank", "error", "looping", "refusal", "cut_off", "no_reply", "copied", "short", "identical"
]
Numbers = NDArray[np.int64]

_MAY_BE_NATURAL: tuple[Fault, ...] = ("cut_off", "no_reply", "copied")

_BRIEF = 400  # characters; a longer answer is more than a refusal or a stock phrase
_OPENING = 120  # characters, within which a refusal or an error announces itself
_SHORT = 1 / 5  # of the usual length
_SHARED = 0.04  # of the questions must share a wording, and three at least
_STOCK = 0.7  # of an answer's word pairs must be shared, for it to be a variation of another

# In Japanese, a run of one script stands for a word.
_WORD = lazy.pattern(f"[{KANJI}]+|[ぁ-ん]+|[ァ-ヶー]+|[^\\W{JAPANESE}]+")
_ASCII_WORD = lazy.pattern(r"\w+", re.ASCII)  # the same words in ASCII text, twice as fast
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
    brief: str  # its words with one space between, unless it is long
    faults: frozenset[Fault]  # those that show in this answer alone

    @classmethod
    def of(cls, text: str, question: str, faults: Iterable[Fault] = ()) -> Self:
        """`faults` are those that only the rest of its output shows."""
        text = plain(text).strip()
        words = " ".join((_ASCII_WORD if text.isascii() else _WORD).findall(text))
        brief = (words or " ".join(text.split())) if len(text) <= _BRIEF else ""
        found = frozenset([*faults, *_faults_in(text)])
        return cls(question, len(text), zlib.crc32((words or text).encode()), brief, found)


@dataclass(frozen=True, slots=True)
class UsualAnswers:
    """What a task's answers are like when all is well, so that its nature is taken for no fault."""

    length: float  # the lower quartile
    commonest: float  # the share of the commonest answer
    repeated: bool  # most recur word for word, as labels do
    templated: bool  # they share much of their wording
    natural: tuple[Fault, ...]  # those that most of them have, such as no final full stop


@dataclass(frozen=True)
class RunAnswers:
    """The answers of one run, some of whose faults show only beside each other."""

    answers: Sequence[AnswerText]

    def usual(self) -> UsualAnswers:
        """What is usual for the task, if these answers are."""
        answers, shared = self.answers, self._questions_by_wording
        if not answers:
            return UsualAnswers(0, 0, False, False, ())
        return UsualAnswers(
            length=sorted(answer.length for answer in answers)[len(answers) // 4],
            commonest=max(shared.values()) / len(self._questions),
            repeated=fmean(shared[answer.wording] > 1 for answer in answers) > 0.5,
            templated=median(self._stock_shares) > _STOCK / 3,
            natural=tuple(
                f for f in _MAY_BE_NATURAL if fmean(f in a.faults for a in answers) > 0.5
            ),
        )

    def faults(self, usual: UsualAnswers) -> Iterator[set[Fault]]:
        """The faults of each answer, given what is usual for the task."""
        for answer, identical in zip(self.answers, self._identical(usual), strict=True):
            faults = set(answer.faults).difference(usual.natural)
            if answer.length < _SHORT * usual.length:
                faults.add("short")
            if identical:
                faults.add("identical")
            yield faults

    def _identical(self, usual: UsualAnswers) -> list[bool]:
        """Whether each answer is also given to other questions, or is a small variation of such."""
        shared = [self._questions_by_wording[answer.wording] for answer in self.answers]
        if usual.repeated:  # only one answer to nearly everything is then a fault
            varied = usual.commonest <= 2 / 3
            return [varied and n >= 0.9 * len(self._questions) for n in shared]
        stock, least = [0.0] * len(shared) if usual.templated else self._stock_shares, self._least
        return [n >= least or share >= _STOCK for n, share in zip(shared, stock, strict=True)]

    @cached_property
    def _stock_shares(self) -> list[float]:
        """The share of each brief answer's word pairs that answers to many questions hold."""
        answer, pair = _word_pairs([answer.brief for answer in self.answers])
        question = np.array([self._questions[answer.question] for answer in self.answers], int)
        holding = np.bincount(_distinct(question[answer], pair)[1])
        stock = np.bincount(answer, holding[pair] >= 2 * self._least, len(self.answers))
        return list((stock / np.bincount(answer, minlength=len(stock)).clip(1)).tolist())

    @cached_property
    def _questions_by_wording(self) -> Counter[int]:
        return Counter(wording for wording, _ in {(a.wording, a.question) for a in self.answers})

    @cached_property
    def _questions(self) -> dict[str, int]:
        """A number for each."""
        return {q: n for n, q in enumerate(dict.fromkeys(a.question for a in self.answers))}

    @property
    def _least(self) -> float:
        """The questions that must share a wording."""
        return max(3, _SHARED * len(self._questions))


def answers_in(output: Output, question: str) -> list[AnswerText]:
    """An output's answer, or a pair's two. A crash has none, since it already counts as failed."""
    fields = output.fields
    if fields.get(SYSTEM_ERROR):
        return []
    if "output_a" in fields:
        sides = (fields.get(side) for side in ("output_a", "output_b"))
        return [AnswerText.of("" if side is None else as_text(side), question) for side in sides]
    return [AnswerText.of(output.text or "", question, _faults_around(output))]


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


def _word_pairs(texts: Sequence[str]) -> tuple[Numbers, Numbers]:
    """Each text's distinct pairs of neighbouring words, as the text's number and the pair's."""
    numbers = defaultdict[str, int](count().__next__)
    words = chain.from_iterable(text.split(" ") for text in texts)
    word = np.fromiter(map(numbers.__getitem__, words), int)
    owner = np.repeat(np.arange(len(texts)), [text.count(" ") + 1 for text in texts])
    within = owner[:-1] == owner[1:]
    _, pair = np.unique((word[:-1] * len(numbers) + word[1:])[within], return_inverse=True)
    return _distinct(owner[1:][within], pair)


def _distinct(first: Numbers, second: Numbers) -> tuple[Numbers, Numbers]:
    """Two columns without their repeated rows."""
    base = second.max(initial=0) + 1
    rows = np.sort(first * base + second)
    return np.divmod(rows[np.diff(rows, prepend=-1) > 0], base)
