"""Pydantic's validation errors as plain sentences in the reader's language."""

import difflib
from collections.abc import Iterator

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from kijun.i18n import sentences, tr
from kijun.render.figures import with_commas

_EXPECTED = {  # by the first word of the error's type, as in `int_parsing`
    "string": tr("it must be text"),
    "int": tr("it must be a whole number"),
    "float": tr("it must be a number"),
    "finite": tr("it must be a number"),
    "bool": tr("it must be true or false"),
    "tuple": tr("it must be a list"),
    "list": tr("it must be a list"),
    "dict": tr("it must be a table of keys and values"),
    "model": tr("it must be a table of keys and values"),
    "datetime": tr("it must be a date and time"),
}


def explain(model: type[BaseModel], error: ErrorDetails) -> str:
    """One error as a sentence that starts with the key at fault."""
    keys = list(map(str, error["loc"]))
    if keys[:1] == ["checks"]:
        del keys[2:3]  # the check's type, which is no key of the file
    place = ".".join(keys)
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(keys[-1], set(_keys(model)) - {keys[-1]}, 1)
        guess = tr("Did you mean {near}?", near=near[0]) if near else None
        return sentences(tr("{place} is not a known key.", place=place), guess)
    if error["type"] == "missing":
        return tr("{place} is missing.", place=place)
    problem = _problem(error)
    return (
        tr("{place}: {problem}.", place=place, problem=problem)
        if place
        else tr("{problem}.", problem=problem)
    )


def _problem(error: ErrorDetails) -> str:
    """What is wrong with the value. A rare kind of error keeps pydantic's English."""
    match {"type": error["type"]} | error.get("ctx", {}):
        case {"type": "value_error", "error": raised}:
            return str(raised)
        case {"type": "union_tag_invalid", "tag": tag, "expected_tags": tags}:
            types = with_commas(tags.replace("'", "").split(", "))
            return tr("there is no type {tag!r}. The types are: {types}", tag=tag, types=types)
        case {"type": "literal_error", "expected": expected}:
            values = with_commas(expected.replace(" or ", ", ").split(", "))
            return tr("it must be one of {values}", values=values)
    kind, _, fault = error["type"].partition("_")
    if kind in _EXPECTED and fault.endswith(("type", "parsing", "from_float", "number")):
        return _EXPECTED[kind]
    return _broken_limit(error) or error["msg"]


def _broken_limit(error: ErrorDetails) -> str | None:
    match {"type": error["type"]} | error.get("ctx", {}):
        case {"gt": limit}:
            return tr("it must be greater than {limit:g}", limit=limit)
        case {"ge": limit}:
            return tr("it must be at least {limit:g}", limit=limit)
        case {"lt": limit}:
            return tr("it must be less than {limit:g}", limit=limit)
        case {"le": limit}:
            return tr("it must be at most {limit:g}", limit=limit)
        case {"min_length": 1}:
            return tr("it must not be empty")
        case {"type": "string_too_long", "max_length": limit}:
            return tr("it must have at most {limit:,} characters", limit=limit)
        case {"max_length": limit}:
            return tr("it must have at most {limit:,} items", limit=limit)
        case {"pattern": pattern}:
            return tr("it must match the pattern {pattern}", pattern=pattern)
    return None


def _keys(model: type[BaseModel]) -> Iterator[str]:
    schema = model.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        yield from part.get("properties", ())
