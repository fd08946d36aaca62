"""Checks on answers that are JSON."""

from collections.abc import Callable, Iterator
from typing import Any

import jsonschema_rs
import orjson

from kijun.errors import KijunError
from kijun.raters import schemas
from kijun.raters.checks.answers import ANSWER, InspectText, at
from kijun.records.checks import RequiredFields
from kijun.records.findings import Finding
from kijun.records.outputs import Output
from kijun.records.texts import path_text


def json_schema(schema: Any, where: str) -> InspectText:
    validator = schemas.validator(schema, where)

    def inspect(answer: Any) -> Iterator[Finding]:
        for error in validator.iter_errors(answer):
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
                raise KijunError(
                    f"{where}: a pattern of the schema takes too long to match.",
                    "Rewrite it without a repeat inside a repeat, such as (a|aa)+ or (.*)*.",
                )
            place = path_text(ANSWER, error.instance_path)
            yield Finding(f"It breaks the schema's `{error.kind.name}`.", place, error.message)

    return _on_json(inspect)


def required_fields(entry: RequiredFields) -> InspectText:
    def inspect(answer: Any) -> Iterator[Finding]:
        for name in entry.fields:
            value = _field(answer, name)
            if value is None or (isinstance(value, str) and not value.strip()):
                yield Finding("The field is missing or empty.", f"{ANSWER}.{name}")

    return _on_json(inspect)


def _field(value: Any, name: str) -> Any:
    """`name` is a key, or a path of keys and list positions with dots between."""
    if isinstance(value, list):
        value = {str(position): item for position, item in enumerate(value)}
    if not isinstance(value, dict):
        return None
    first, dot, rest = name.partition(".")
    return _field(value.get(first), rest) if dot and name not in value else value.get(name)


def _on_json(inspect: Callable[[Any], Iterator[Finding]]) -> InspectText:
    def on_text(text: str, _: Output) -> Iterator[Finding]:
        try:
            answer = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            why = "it is inside a code fence" if text.lstrip().startswith("```") else error.msg
            yield Finding(f"It is not JSON: {why}.", at(error.pos))
        else:
            yield from inspect(answer)

    return on_text
