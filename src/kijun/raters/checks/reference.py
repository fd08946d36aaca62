"""Checks that hold an answer against its case's reference."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice, takewhile
from operator import eq

import orjson

from kijun.raters.checks.answers import ANSWER, InspectText, at
from kijun.raters.checks.numerals import numbers_in
from kijun.records.base import canonical
from kijun.records.checks import Equals, Number
from kijun.records.findings import Finding
from kijun.records.outputs import Output, as_text
from kijun.records.texts import one_width


def equals(entry: Equals) -> InspectText:
    def form(text: str) -> str:
        even = " ".join(one_width(_sorted_json(text)).split())
        return even.casefold() if entry.ignore_case else even

    def inspect(text: str, output: Output) -> Iterator[Finding]:
        if (given := output.get("reference")) is None:
            yield Finding("There is no reference to compare it with.", "reference")
        elif text != (reference := as_text(given)) and form(text) != form(reference):
            shared = sum(takewhile(bool, map(eq, text, reference)))
            yield Finding("It differs from the reference.", at(shared), text)

    return inspect


def number(entry: Number) -> InspectText:
    tolerance = Decimal(str(entry.tolerance))  # in binary, 1.1 is more than 0.1 from 1

    def inspect(text: str, output: Output) -> Iterator[Finding]:
        wanted = {value for value, _, _ in numbers_in(as_text(output.get("reference")))}
        if len(wanted) != 1:
            yield Finding("The reference does not hold exactly one number.", "reference")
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
            yield Finding("It holds no number.", ANSWER)
            return
        _, start, end = min(misses)
        yield Finding("The number differs from the reference.", at(start), text[start:end])

    return inspect


def _sorted_json(text: str) -> str:
    """An object or list in one spelling, whatever its order of keys and its spacing."""
    try:
        return canonical(orjson.loads(text)).decode() if text.lstrip()[:1] in "{[" else text
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return text
