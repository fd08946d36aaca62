"""Measures of how an answer is put, in English and Japanese. They only count marks."""

import math
import re

from kijun.records.surface import FAMILIES, Axis


def _marks(english: str, japanese: str) -> re.Pattern[str]:
    """Japanese has no spaces, so only the English words need boundaries."""
    return re.compile(rf"\b(?:{english})\b|{japanese}", re.ASCII)


_MARKUP = re.compile(r"^[ \t]*(?:#{1,6} |[-*+•] |[・■●【]|\d{1,3}[.)] |\|)|\*\*[^*\n]+\*\*", re.M)
_COURTESIES = _marks(
    r"please|thanks?|kindly|sorry|apolog\w+|appreciate\w*|(?:happy|glad|delighted) to|my pleasure"
    r"|(?:great|good|excellent) question|hope (?:this|that)|feel free|let me know|of course",
    "ありがと|ございま|恐れ入り|恐縮|申し訳|すみません|いたしま|致しま|くださ|いただ|幸いです"
    "|お気軽に|よろしく|申し上げ|喜んで",
)
_BOOSTERS = _marks(
    r"certain(?:ly)?|definite(?:ly)?|absolutely|undoubtedly|unquestionably|clearly|obviously"
    r"|confident(?:ly)?|guarantee[ds]?|(?:no|without(?: a| any)?) doubt|rest assured|for sure",
    "間違いな|間違いありま|確実|絶対|必ず|断言|明らか|自信|確信|疑いな|保証しま",
)
_HEDGES = _marks(
    r"maybe|perhaps|possibly|probably|might|i think|i guess|i believe|not (?:sure|certain)|seems?",
    "かもしれ|おそらく|恐らく|たぶん|多分|と思いま|と思われ|可能性があ|ようです",
)
_NAMES = re.compile(r"\b(?:gpt|" + "|".join(FAMILIES).lower() + r")\b", re.ASCII)
_JAPANESE = re.compile(r"[ぁ-ヿ一-鿿ｦ-ﾟ]")
_LETTERS = re.compile(r"[^\W\d_]")


def measure(text: str) -> dict[Axis, float]:
    """Length is in doublings, so that a difference is a ratio. The rest are counts of marks."""
    lower = text.lower()
    return {
        "length": math.log2(len(text) + 1),
        "format": len(_MARKUP.findall(text)),
        "politeness": len(_COURTESIES.findall(lower)),
        "confidence": len(_BOOSTERS.findall(lower)) - len(_HEDGES.findall(lower)),
        "name": len(_NAMES.findall(lower)),
    }


def in_japanese(*texts: str) -> bool:
    """Going by the first of `texts` that has any letters. A Japanese one often quotes English."""
    for text in texts:
        if letters := len(_LETTERS.findall(text)):
            return len(_JAPANESE.findall(text)) >= letters / 5
    return False
