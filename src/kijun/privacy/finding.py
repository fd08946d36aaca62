"""Finds personal data anywhere in an output: ids, slices, keys, nested values and JSON in text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kijun import lazy
from kijun.privacy.detector import PersonalDataDetector, Span
from kijun.records import json_text
from kijun.records.outputs import Output, as_text
from kijun.records.texts import path_text

# Any but half a surrogate pair. A pattern that begins with one plain character is found quickly.
_ESCAPE = lazy.pattern(r"\\\\{0,3}u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")

Path = tuple[str | int, ...]
Rewrite = Callable[[str, str, Path], str]  # a text, the name of its field, and where it stands


@dataclass(frozen=True, slots=True)
class Personal:
    """The kind and place of some personal data, which are safe to show."""

    kind: str
    place: str


@dataclass(frozen=True, slots=True)
class PersonalValue:
    """A piece of personal data itself."""

    text: str
    kind: str
    sure: bool


def personal_in(value: Any, detector: PersonalDataDetector, root: str = "") -> list[Personal]:
    """The kinds of identifier in `value`, such as phone numbers, and where. Never the data."""
    found: list[Personal] = []

    def note(text: str, label: str, path: Path) -> str:
        spans = [span for span in detector.spans(text, label, identifiers_only=True) if span.sure]
        for span in spans:
            found.append(
                Personal(span.kind, f"{path_text(root, path)}, character {span.start + 1}")
            )
        return replaced(text, spans, _kind_alone)

    rewritten(value, note)
    return found


def personal_values(
    value: Any, detector: PersonalDataDetector, label: str = ""
) -> list[PersonalValue]:
    """Each piece of personal data in `value`, itself. `label` is the name of its field."""
    found: list[PersonalValue] = []

    def note(text: str, label: str, _: Path) -> str:
        for start, end, kind, sure in detector.spans(text, label):
            found.append(PersonalValue(text[start:end], kind, sure))
        return text

    rewritten(value, note, label)
    return found


def redacted(text: str, detector: PersonalDataDetector) -> str:
    """`text` with each piece of personal data replaced by its kind, such as <EMAIL>."""
    return replaced(text, detector.spans(text), _kind_alone)


def quotable(quote: str, output: Output, detector: PersonalDataDetector) -> str | None:
    """`quote` without personal data, or None where it may be a piece of some in `output`."""
    values = {value.text: value.kind for value in personal_values(output.fields, detector)}
    quote = redacted(quote, detector)
    for value, kind in values.items():
        quote = quote.replace(value, _kind_alone(kind, value))
    # A pattern can match the middle of a value, or run on from either of its ends.
    ends = (piece for value in values for piece in (value[:6], value[-6:]))
    return None if any(quote in v for v in values) or any(end in quote for end in ends) else quote


def replaced(text: str, spans: list[Span], placeholder: Callable[[str, str], str]) -> str:
    """`text` with each span replaced by `placeholder(kind, value)`."""
    pieces, done = [], 0
    for start, end, kind, _ in spans:
        pieces += [text[done:start], placeholder(kind, text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def rewritten(value: Any, rewrite: Rewrite, label: str = "", path: Path = ()) -> Any:
    """`value` with each text and whole number in it rewritten. The rest keeps its form."""
    if isinstance(value, dict):
        keys = (rewrite(key, "", path) for key in value)
        return {
            key: rewritten(inner, rewrite, key, (*path, key))
            for key, inner in zip(keys, value.values(), strict=True)
        }
    if isinstance(value, list | tuple):
        return [rewritten(inner, rewrite, label, (*path, at)) for at, inner in enumerate(value)]
    if isinstance(value, str):
        # Tools' arguments and results are JSON in a string, whose escapes would hide what it says.
        inner = _json_inside(value)
        if inner and len(path) < 100 and (new := rewritten(inner, rewrite, label, path)) != inner:
            return as_text(new)
        # So would those of JSON that is cut off, or quoted in a log.
        readable = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
        if readable != value and (new := rewrite(readable, label, path)) != readable:
            return new
        return rewrite(value, label, path)
    if isinstance(value, int | float) and abs(value) > 9999 and value % 1 == 0:
        digits = str(int(value))
        return value if (new := rewrite(digits, label, path)) == digits else new
    return value


def _json_inside(text: str) -> Any:
    try:
        return json_text.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except json_text.NotJson:
        return None


def _kind_alone(kind: str, _: str) -> str:
    return f"<{kind.upper()}>"
