"""Numbers as text, spelled the same in every sentence, table and format."""

import math
from collections.abc import Iterable, Mapping, Sequence

from kijun.i18n import joined, tr, trc
from kijun.render.blocks import Figure, Unit
from kijun.stats.estimate import Estimate, Rate

UNKNOWN = tr("n/a")
_SUFFIX = {"percent": "%", "points": " pt", "number": ""}
_CAUSES = {
    "truncated": trc("no verdict", "truncated"),
    "refused": trc("no verdict", "refused"),
    "filtered": trc("no verdict", "filtered"),
    "too_long": trc("no verdict", "too long"),
    "unparsable": trc("no verdict", "unparsable"),
    "off_scale": trc("no verdict", "off scale"),
    "throttled": trc("no verdict", "throttled"),
    "timed_out": trc("no verdict", "timed out"),
    "server_error": trc("no verdict", "server error"),
    "crashed": trc("no verdict", "crashed"),
    "not_recorded": trc("no verdict", "not recorded"),
    "not_asked": trc("no verdict", "not asked"),
    "review": trc("no verdict", "review"),
}


def percent(share: float | None) -> str:
    """92.0%"""
    return amount(share, "percent")


def points(difference: float | None) -> str:
    """+3.5 pt"""
    return amount(difference, "points")


def number(value: float | None) -> str:
    """0.71"""
    return amount(value, "number")


def significant(value: float) -> str:
    """An amount of any size, to three digits and never with an exponent: 0.000042, 1.25, 1,204"""
    places = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    written = f"{value:,.{places}f}"
    return written.rstrip("0").rstrip(".") if places else written


def tolerance(limit: float, unit: Unit = "percent") -> str:
    """A limit as someone typed it, with no trailing zero: 20%, 5 pt, 0.6"""
    return f"{limit if unit == 'number' else limit * 100:g}{_SUFFIX[unit]}"


def listed(items: Sequence[str], most: int = 5) -> str:
    """a, b and c; or a, b and 7 more"""
    if len(items) > most:
        return tr("{items} and {n:,} more", items=with_commas(items[:most]), n=len(items) - most)
    *first, last = items
    return tr("{items} and {last}", items=with_commas(first), last=last) if first else last


def with_commas(items: Iterable[str]) -> str:
    """a, b, c"""
    return joined(trc("between the items of a list", ", "), items)


def subject_name(id: str, step: int) -> str:
    """An output's id, with the step if it is one that is meant: q7, step 2"""
    return tr("{id}, step {step}", id=id, step=step) if step else id


def by_cause(unanswered: Mapping[str, int], review: int = 0) -> list[str]:
    """3 timed out, 1 review"""
    counts = {**unanswered, **({"review": review} if review else {})}
    return [tr("{n:,} {cause}", n=n, cause=cause_name(cause)) for cause, n in counts.items()]


def cause_name(cause: str) -> str:
    """Why a judge gave no verdict, in words."""
    return _CAUSES.get(cause, cause)


def with_interval(estimate: Estimate, unit: Unit = "percent") -> str:
    """40.0% (19.1 to 63.9)"""
    value = amount(estimate.value, unit)
    if ends := bounds(estimate, unit):
        return tr("{value} ({low} to {high})", value=value, low=ends[0], high=ends[1])
    return value


def describe(figure: Figure) -> str:
    """8/20 = 40.0% (19.1 to 63.9), limit 20%"""
    text = with_interval(figure.estimate, figure.unit)
    if counted := fraction(figure.estimate):
        text = joined(" = ", [counted, text])
    if figure.limit is None:
        return text
    return tr("{value}, limit {limit}", value=text, limit=tolerance(figure.limit, figure.unit))


def amount(value: float | None, unit: Unit) -> str:
    """A value in any unit, or n/a."""
    return UNKNOWN if value is None else _digits(value, unit) + _SUFFIX[unit]


def bounds(estimate: Estimate, unit: Unit) -> tuple[str, str] | None:
    """The two ends of the interval, without their unit."""
    if estimate.low is None or estimate.high is None:
        return None
    return _digits(estimate.low, unit), _digits(estimate.high, unit)


def fraction(estimate: Estimate) -> str:
    """8/20, for a rate."""
    return f"{estimate.count:,}/{estimate.n:,}" if isinstance(estimate, Rate) and estimate.n else ""


def _digits(value: float, unit: Unit) -> str:
    if unit == "number":
        return f"{value:z,.2f}"
    if unit == "points":
        return f"{value * 100:+z.1f}"
    # One failure in 10,000 must not read as 0.0%, nor the passes beside it as 100.0%.
    from_end = round(min(abs(value), abs(1 - value)) * 100, 6)
    places = next((p for p in (1, 2, 3, 4) if round(from_end, p)), 1)
    return f"{value * 100:z.{places}f}"
