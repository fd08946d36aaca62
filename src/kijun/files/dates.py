"""Dates as people and programs spell them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from kijun.errors import KijunError
from kijun.files.options import DateOrder
from kijun.i18n import tr

_EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERA = re.compile(r"(令和|平成|\bR|\bH)(\d\d?|元)(?=[年./])")
_YEAR_BEFORE_ERA = {"令和": 2018, "R": 2018, "平成": 1988, "H": 1988}
_JAPANESE = [
    (r"\([月火水木金土日]\)|[月火水木金土日]曜日?", " "),
    (r"(\d+)年\s*(\d+)月\s*(\d+)日", r"\1-\2-\3 "),
    (r"(\d+)時(\d+)分(\d+)秒", r"\1:\2:\3"),
    (r"(\d+)時(\d+)分", r"\1:\2"),
    (r"(\d+)時", r"\1:00"),
    (r"午前\s*([\d:]+)", r"\1 AM"),
    (r"午後\s*([\d:]+)", r"\1 PM"),
    (r"(?:UTC|GMT)(?=[+-])", ""),  # dateutil would read UTC+9 as POSIX does: nine hours behind
]
_ZONES = {None: None, "UTC": 0, "GMT": 0, "Z": 0, "JST": 9 * 3600}


def parse_time(text: str, place: str, order: DateOrder | None = None) -> datetime:
    """A moment with its time zone, UTC where none is given. `place` names it in an error."""
    try:
        moment = _read(text.strip(), place, order)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        moment.astimezone(UTC)  # raises where the offset or the year is out of range
    except (ValueError, ArithmeticError, KeyError):
        raise KijunError(
            tr("{place}: {text!r} is not a date that Kijun can read.", place=place, text=text[:80]),
            tr("Write it as 2027-03-04 or 2027-03-04T15:30:00+09:00."),
        ) from None
    return moment


def _read(text: str, place: str, order: DateOrder | None) -> datetime:
    if counted := re.fullmatch(r"(\d{5}|\d{10}|\d{13}|\d{16}|\d{19})(\.\d+)?", text):
        digits = len(counted[1])
        if digits == 5:
            return _EXCEL_EPOCH + timedelta(seconds=round(float(text) * 86400))
        return _UNIX_EPOCH + timedelta(seconds=float(text) / 10 ** (digits - 10))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    western = _western(text[:100])
    if re.match(r"\d{4}", western):
        return _parse(western, day_first=False)
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d(?!\d)", western) and order is None:
        raise _ambiguous(text, place)  # 27/03/04 is year first in Japan
    readings = {"dmy": _parse(western, day_first=True), "mdy": _parse(western, day_first=False)}
    if order is None and readings["dmy"] != readings["mdy"]:
        raise _ambiguous(text, place)
    return readings[order or "dmy"]


def _western(text: str) -> str:
    """The text with Japanese eras, dates and times respelled for dateutil."""
    text = unicodedata.normalize("NFKC", text)
    text = _ERA.sub(lambda m: str(_YEAR_BEFORE_ERA[m[1]] + int(m[2].replace("元", "1"))), text)
    for pattern, spelling in _JAPANESE:
        text = re.sub(pattern, spelling, text)
    return text


def _parse(text: str, day_first: bool) -> datetime:
    """Parse a whole date. dateutil fills in what is missing, so two defaults must agree."""
    from dateutil import parser

    first, second = (
        parser.parse(text, dayfirst=day_first, default=default, tzinfos=_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
    )
    if first != second:
        raise ValueError(text)
    return first


def _offset(zone: str | None, seconds: int | None) -> int | None:
    return _ZONES[zone] if seconds is None else seconds


def _ambiguous(text: str, place: str) -> KijunError:
    return KijunError(
        tr(
            "{place}: the date {text!r} is ambiguous: its day or its month may come first.",
            place=place,
            text=text[:80],
        ),
        tr("Say which with --date-order dmy or --date-order mdy, or write it as 2027-03-04."),
    )
