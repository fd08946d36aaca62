"""A criterion is a question and its scale. A label is one answer on that scale."""

import unicodedata
from typing import Literal, Self

from pydantic import Field, model_validator

from kijun.i18n import tr
from kijun.records.base import Spelled, Strict

PASS, FAIL = "pass", "fail"
A, B, TIE = "A", "B", "tie"
REVIEW = "review"  # a judge's "cannot tell": an answer, but on no scale

ErrorKind = Literal["number", "name", "negation", "unsupported", "off_topic", "empty"]

# not translated: what people type as a label
_SPELLINGS = {
    PASS: "pass passed yes y true 1 ok ○ 〇 ◯ ⭕ ✓ ✔ ✅ 合格 はい",
    FAIL: "fail failed no n false 0 ng × ✕ ✗ ✘ ✖ ❌ 不合格 いいえ",
    TIE: "tie draw 引き分け 同等",
}
_MEANINGS = {word: label for label, words in _SPELLINGS.items() for word in words.split()}


def fold(text: str) -> str:
    """`text` without the differences that people do not mean: width, case and outer spaces."""
    return unicodedata.normalize("NFKC", text).replace("\ufe0f", "").strip().casefold()


class Criterion(Strict):
    question: str = Field(description="What people and judges are asked, word for word.")
    subject: Literal["output", "pair", "step"] = Field(
        "output",
        description="Whether it is asked of one output, a pair of outputs, or an agent's steps.",
    )
    scale: tuple[Spelled, ...] | None = Field(
        None, description="The labels from worst to best, where they are not `fail` and `pass`."
    )
    pass_from: Spelled | None = Field(
        None, description="The worst label of the scale that still passes."
    )
    spellings: dict[str, Spelled] = Field(
        {}, description="Your own words for its labels, each with the label that it means."
    )
    steps: Literal["calls", "reasoning", "all"] = Field(
        "calls", description="Which steps it is asked of, where the subject is `step`."
    )
    scope: Literal["turn", "conversation"] = Field(
        "turn", description="Whether it is about the latest turn, or the whole conversation so far."
    )
    catches: tuple[ErrorKind, ...] | None = Field(
        None, description="The kinds of planted error that must fail it; by default all are tried."
    )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.scale is not None:
            if self.subject == "pair":
                raise ValueError(tr("a pair's labels are A, B and tie, so it takes no scale"))
            if len({fold(label) for label in self.scale} - {REVIEW}) < max(2, len(self.scale)):
                raise ValueError(
                    tr('a scale needs two or more distinct labels, other than "review"')
                )
        if self.scope == "conversation" and self.subject != "output":
            raise ValueError(tr('scope = "conversation" needs subject = "output"'))
        if self.pass_from is not None and self.pass_from not in (self.scale or ())[1:]:
            raise ValueError(tr("pass_from must be a label of the scale, above its lowest"))
        if not set(self.spellings.values()) <= set(self.labels):
            raise ValueError(tr("each of the spellings must mean one of the criterion's labels"))
        return self

    def __hash__(self) -> int:
        return hash((self.question, self.labels))  # pydantic's own cannot take `spellings`

    @property
    def labels(self) -> tuple[str, ...]:
        return (A, TIE, B) if self.subject == "pair" else self.scale or (FAIL, PASS)

    @property
    def graded(self) -> bool:
        """Whether the labels are an ordered scale other than plain fail and pass."""
        return self.subject != "pair" and self.labels != (FAIL, PASS)

    @property
    def passing(self) -> tuple[str, ...]:
        """The labels that pass. Empty for a pair, and for a scale without `pass_from`."""
        if self.pass_from is not None:
            return self.labels[self.labels.index(self.pass_from) :]
        return (PASS,) if self.labels == (FAIL, PASS) else ()

    @property
    def numeric(self) -> bool:
        """Whether the labels are rising numbers, so that a score can be placed among them."""
        try:
            numbers = [float(label) for label in self.labels]
        except ValueError:
            return False
        return numbers == sorted(numbers)

    @property
    def values(self) -> dict[str, float]:
        """Each label as a number that rises with it: itself where it is one, else its position."""
        return {label: float(label if self.numeric else i) for i, label in enumerate(self.labels)}

    def read(self, typed: str) -> str | None:
        """The label that someone meant by `typed`, or None if it is not one of this criterion's."""
        word = fold(typed).removesuffix(".0")
        own = {fold(label).removesuffix(".0"): label for label in self.labels}
        saved = {fold(its).removesuffix(".0"): label for its, label in self.spellings.items()}
        return own.get(word) or saved.get(word) or own.get(_MEANINGS.get(word, ""))

    def read_verdict(self, typed: str) -> str | None:
        """The same from a judge, which may say "review", and pass or fail beside a pass mark."""
        word = fold(typed)
        plain = self.pass_from is not None and word in (PASS, FAIL)
        return self.read(typed) or (word if plain or word == REVIEW else None)


PASS_FAIL = Criterion(question="")  # reads labels where no criterion is given
