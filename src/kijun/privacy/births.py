"""Finds dates of birth, in English and Japanese: dates that a word beside them calls one."""

import re
from collections.abc import Iterator

from kijun.records.texts import KANJI

_REACH = 80  # characters after the word in which the date must end

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?(?!\d)"
_YEAR = r"(?:\.? ?,?[ /-](?:19|20)\d\d|[/-]\d\d)?"
_NUMERAL = "[0-9〇一二三四五六七八九十元]"
_ERA = "(?:明治|大正|昭和|平成|令和|西暦|[mtshr])"
_DATE = (
    rf"(?<![0-9a-z])(?:(?:{_ERA} ?)?(?:{_NUMERAL}{{1,4}} ?年(?:\([^()]{{2,8}}\))? ?)?"
    rf"{_NUMERAL}{{1,2}} ?月 ?{_NUMERAL}{{1,3}} ?日"
    rf"|{_ERA}?\d{{1,4}}[./ -]\d\d?[./ -]\d{{1,4}}|(?:19|20)\d\d[01]\d[0-3]\d"
    rf"|{_MONTH}\.? (?:the )?{_DAY}{_YEAR}|{_DAY}(?: of |[ /-])?{_MONTH}{_YEAR})(?!\d)"
)
# An encyclopedia also says when someone was born, so only a form's or a speaker's words are sure.
_WORD = re.compile(
    r"(?i)(?P<sure>date[ _-]?of[ _-]?birth|birth[ _-]?date|(?<![a-z])d\.?o\.?b(?![a-z])"
    r"|\bi was born|\b(?:my|your) birthday|生年月日)|\bborn\b|birthday|\bb-?day|誕生日|生まれは"
)
_HINTS = ("birth", "born", "dob", "d.o.b", "bday", "b-day", "生")
# The date is the next number of the same sentence, or of the answer to a question.
_DATE_AFTER = re.compile(rf"(?i)(?:(?!(?<=[a-z]{{3}})\. |died)[^0-9。;]){{0,48}}?(?P<date>{_DATE})")
_WORD_AFTER = re.compile(
    f"[にの]?(?:生まれ|うまれ|出生|誕生|生(?![{KANJI}]))|[がは][^0-9。、]{{0,6}}(?:生年月日|誕生日)"
    r"|(?i: (?:is|was) [a-z' ]{0,20}(?:birth|born)| ?\((?:dob|date of birth)\))"
)
_DATE_BEFORE = re.compile(rf"(?i)(?P<date>{_DATE}) ?\Z")


def birth_dates(text: str) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each date of birth in `text`, and whether it is a private person's."""
    lower = text.lower()
    if not any(hint in lower for hint in _HINTS):  # far quicker to look for
        return
    for word in _WORD.finditer(text):
        if found := _DATE_AFTER.match(text, word.end(), word.end() + _REACH):
            yield *found.span("date"), bool(word["sure"])
    for word in _WORD_AFTER.finditer(text):
        if found := _DATE_BEFORE.search(text, max(0, word.start() - 28), word.start()):
            yield *found.span("date"), False
