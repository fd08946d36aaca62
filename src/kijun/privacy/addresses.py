"""Finds street addresses and dates of birth, in English and Japanese.

Every repeat in these patterns is bounded, so the time is linear in the length of the text.
"""

# not translated: patterns

from collections.abc import Iterator

from kijun import lazy
from kijun.records.texts import KANJI, LATIN

_REACH = 40  # characters before a house number that may belong to the address, or introduce it

# Words that nearly always name a street, and words that do so after a number and a name.
_STREET = "street|st|road|rd|avenue|ave|boulevard|blvd|lane|ln|parkway|pkwy|crescent|terrace"
_STREET_OR_OTHER = (
    "drive|dr|way|court|ct|place|pl|square|sq|circle|cir|highway|hwy|close|gardens|grove|mews|row"
    "|trail|plaza|alley|loop|pike|turnpike|freeway|expressway|walk|parade|quay|wharf|heights|hill"
    "|ridge|crossing|cove|broadway|bend|creek|estates|manor|meadows|path|rise|vale|view|vista"
)
_NO_NAME = (
    "a|an|the|of|on|in|at|to|for|from|by|and|or|is|are|was|per|my|your|this|that|with|am|pm|down"
    "|up|off|more|(?:minute|min|hour|day|week|month|year|mile|block|time|way|lane)s?|km"
)
_NAME = rf"(?:[A-Z][{LATIN}'’-]{{0,24}}|(?:St|Mt|Dr|Jr|[A-Z])\.|\d{{1,3}}(?:st|nd|rd|th))"
_COMPASS = r"(?:,? (?:[NS][EW]|[NSEW])\b(?!['’.-]\w))?"
_UNIT = (
    r"(?:\b(?i:apartment|apt|suite|ste|unit|flat|studio|floor|room)\.? ?#?|#)"
    r"(?:\d{1,5}[A-Za-z]?|[A-Z]\d{0,4})\b"
)
_BREAK = r"(?:,? |,?\r?\n)"
_TOWN = rf"{_BREAK}(?:{_NAME}{_BREAK}){{1,4}}(?:[A-Z]{{2}},? \d{{5}}|[A-Z]\w{{1,3}} \d[A-Z]\w)\b"
_HOUSE = lazy.pattern(
    rf"\d(?<![\w$£€¥.:/-].)\d{{0,5}}(?:[A-Za-z]|[-/]\d{{1,4}})?,? (?=[\d{LATIN}])"
)
_NAMED_STREET = lazy.pattern(
    rf"(?:(?!(?i:{_NO_NAME}) ){_NAME} ){{1,4}}"
    rf"(?:(?i:{_STREET})|(?=[A-Z])(?i:{_STREET_OR_OTHER}))\b(?![-'’]){_COMPASS}"
)
_LOWER_CASE_STREET = lazy.pattern(
    rf"(?:(?!(?:{_NO_NAME}) )(?:[a-z]{{1,20}}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,2}}(?:{_STREET})\b"
)
_ANY_STREET = lazy.pattern(
    rf"(?!(?i:{_NO_NAME}) ){_NAME}(?: (?!{_UNIT}){_NAME}){{0,3}}(?![{LATIN}])"
)
_UNIT_OR_TOWN = lazy.pattern(rf"{_BREAK}{_UNIT}|{_TOWN}")
_UNIT_AFTER = lazy.pattern(rf"\.?{_BREAK}{_UNIT}")
_UNIT_BEFORE = lazy.pattern(rf"{_UNIT}{_BREAK}\Z")
_INTRODUCED = lazy.pattern(
    r"(?i)(?:address(?:[ _]?(?:line)?[ _]?\d)?(?: is| to)?|street|(?:lives?|living|resides?) at"
    r"|(?:ship|deliver|mov|send|sent|mail)(?:ped|ed|e)?(?: it| them)? to|flat \w{1,4},?)"
    r"[\"']?:?\s[\"']?\Z"
)
_YEAR = lazy.pattern(r"(?i)\b(?:in|the|since|until|of|a) (?:1[89]|20)\d\d,? \Z")
_BOX = lazy.pattern(r"(?i)\b(?:p\.? ?o\.?|post office) box #?\d{1,6}\b|私書箱第?\d{1,5}号?")

_KATAKANA = "ァ-ヺー"
_NUMERAL = "[0-9一二三四五六七八九十〇]{1,5}"
_BLOCK = lazy.pattern(
    rf"(?<![0-9-])(?:(?P<worded>{_NUMERAL}(?:丁目 ?{_NUMERAL}(?:番地?)?|番地|番(?={_NUMERAL}号)))"
    rf"(?:[-の]?{_NUMERAL}号?(?!室)){{0,2}}"
    r"|[0-9]{1,4}(?:[-の][0-9]{1,4}){1,3}(?![0-9-]|[時分日月年歳人名円個件回度割万%]|で[勝敗]))"
)
_JOINED = lazy.pattern("[-の](?<=[0-9].)[0-9]")
_PLACE = f"[{KANJI}{_KATAKANA}]"
_PREFECTURE = f"(?:東京都|北海道|京都府|大阪府|(?:神奈川|和歌山|鹿児島|[{KANJI}]{{2}})県) ?"
_CITY = f"(?:{_PLACE}{{1,7}}[市区町村郡]|さいたま市|つくば市|いわき市)"
# Hiragana is mostly grammar, but for 丸の内 and for a name such as みなとみらい after its city.
_DISTRICT = (
    f"(?:{_PLACE}|(?<={_PLACE})[のがつ](?={_PLACE})|[0-9]{{1,2}}条"
    "|(?<=[市区])[ぁ-ん]{3,7}+(?<![はでにをとも]))"
)
_LOCALITY = lazy.pattern(
    f"(?:{_PREFECTURE}(?:[ぁ-ん]{{2,6}}[市町])?|{_CITY}) ?{_DISTRICT}{{0,16}}+ ?\\Z"
)
_DISTRICT_ALONE = lazy.pattern(f"{_DISTRICT}{{1,8}}+ ?\\Z")
_INTRODUCED_IN_JAPANESE = lazy.pattern("(?:住所|届け先|送り先|配送先|送付先)[はを:、 ]{1,3}\\Z")
_BUILDING = lazy.pattern(
    f" ?[{KANJI}{_KATAKANA}A-Za-z・]{{0,20}}+ ?[0-9]{{1,4}}"
    "(?:号室?|階|F|(?<=[0-9]{3})(?![ .(-]?[0-9]|[年円]))"
)

_BIRTH_REACH = 80  # characters after the word in which the date must end

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?(?!\d)"
_BIRTH_YEAR = r"(?:\.? ?,?[ /-](?:19|20)\d\d|[/-]\d\d)?"
_BIRTH_NUMERAL = "[0-9〇一二三四五六七八九十元]"
_ERA = "(?:明治|大正|昭和|平成|令和|西暦|[mtshr])"
_DATE = (
    rf"(?<![0-9a-z])(?:(?:{_ERA} ?)?(?:{_BIRTH_NUMERAL}{{1,4}} ?年(?:\([^()]{{2,8}}\))? ?)?"
    rf"{_BIRTH_NUMERAL}{{1,2}} ?月 ?{_BIRTH_NUMERAL}{{1,3}} ?日"
    rf"|{_ERA}?\d{{1,4}}[./ -]\d\d?[./ -]\d{{1,4}}|(?:19|20)\d\d[01]\d[0-3]\d"
    rf"|{_MONTH}\.? (?:the )?{_DAY}{_BIRTH_YEAR}|{_DAY}(?: of |[ /-])?{_MONTH}{_BIRTH_YEAR})(?!\d)"
)
# An encyclopedia also says when someone was born, so only a form's or a speaker's words are sure.
_WORD = lazy.pattern(
    r"(?i)(?P<sure>date[ _-]?of[ _-]?birth|birth[ _-]?date|(?<![a-z])d\.?o\.?b(?![a-z])"
    r"|\bi was born|\b(?:my|your) birthday|生年月日)|\bborn\b|birthday|\bb-?day|誕生日|生まれは"
)
_HINTS = ("birth", "born", "dob", "d.o.b", "bday", "b-day", "生")
# The date is the next number of the same sentence, or of the answer to a question.
_DATE_AFTER = lazy.pattern(
    rf"(?i)(?:(?!(?<=[a-z]{{3}})\. |died)[^0-9。;]){{0,48}}?(?P<date>{_DATE})"
)
_WORD_AFTER = lazy.pattern(
    f"[にの]?(?:生まれ|うまれ|出生|誕生|生(?![{KANJI}]))|[がは][^0-9。、]{{0,6}}(?:生年月日|誕生日)"
    r"|(?i: (?:is|was) [a-z' ]{0,20}(?:birth|born)| ?\((?:dob|date of birth)\))"
)
_DATE_BEFORE = lazy.pattern(rf"(?i)(?P<date>{_DATE}) ?\Z")


def street_addresses(text: str) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each address in `text`, and whether it surely is one."""
    yield from _english(text)
    if not text.isascii() and ("丁目" in text or "番" in text or _JOINED.search(text)):
        yield from _japanese(text)
    if "ox " in text or "OX " in text or "私書箱" in text:  # far quicker to look for
        yield from ((*box.span(), True) for box in _BOX.finditer(text))


def _english(text: str) -> Iterator[tuple[int, int, bool]]:
    """A house number, a street and any flat. The town stays, and a postcode has its own rule."""
    for house in _HOUSE.finditer(text):
        start, name = house.span()
        reach = max(0, start - _REACH)
        street = _NAMED_STREET.match(text, name)
        if street and _YEAR.search(text, reach, name):
            street = None
        if not street and (words := _ANY_STREET.match(text, name)):
            followed = _UNIT_OR_TOWN.match(text, words.end())
            street = words if followed or _INTRODUCED.search(text, reach, start) else None
        if found := street or _LOWER_CASE_STREET.match(text, name):
            before = _UNIT_BEFORE.search(text, reach, start)
            after = _UNIT_AFTER.match(text, found.end())
            yield before.start() if before else start, (after or found).end(), bool(street)


def _japanese(text: str) -> Iterator[tuple[int, int, bool]]:
    """Block numbers, with the place names before them and any building after them."""
    for block in _BLOCK.finditer(text):
        reach = max(0, block.start() - _REACH)
        place = _LOCALITY.search(text, reach, block.start())
        if not place and (district := _DISTRICT_ALONE.search(text, reach, block.start())):
            introduced = _INTRODUCED_IN_JAPANESE.search(text, reach, district.start())
            place = district if block["worded"] or introduced else None
        if place:
            yield place.start(), (_BUILDING.match(text, block.end()) or block).end(), True


def birth_dates(text: str) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each date of birth in `text`, and whether it is a private person's."""
    lower = text.lower()
    if not any(map(lower.__contains__, _HINTS)):  # far quicker to look for
        return
    for word in _WORD.finditer(text):
        if found := _DATE_AFTER.match(text, word.end(), word.end() + _BIRTH_REACH):
            yield *found.span("date"), bool(word["sure"])
    for word in _WORD_AFTER.finditer(text):
        if found := _DATE_BEFORE.search(text, max(0, word.start() - 28), word.start()):
            yield *found.span("date"), False
