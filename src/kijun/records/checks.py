"""A check's entry in `kijun.toml`: `[checks.NAME]`."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveInt,
    StringConstraints,
)

from kijun.records.agents import CallCheck
from kijun.records.findings import CheckEntry
from kijun.records.patterns import PatternSource
from kijun.records.texts import plain


def _visible(phrase: str) -> str:
    if not plain(phrase).strip():
        raise ValueError("it is blank")
    return phrase


def _host(host: str) -> str:
    if not host or set(host.removeprefix("*.")) & set("/:@*?# "):
        raise ValueError('give a host alone, such as "example.com" or "*.example.com"')
    return host


Phrase = Annotated[str, AfterValidator(_visible)]


class TextCheck(CheckEntry):
    """A check that reads the answer."""

    @property
    def needs(self) -> tuple[str, ...]:
        return ("output",)


class ReferenceCheck(TextCheck):
    @property
    def needs(self) -> tuple[str, ...]:
        return ("output", "reference")


class JsonSchema(TextCheck):
    type: Literal["json_schema"]
    shape: str | dict[str, JsonValue] = Field(alias="schema")  # a file's path, or the schema itself


class RequiredFields(TextCheck):
    type: Literal["required_fields"]
    fields: tuple[Phrase, ...] = Field(min_length=1)


class Banned(TextCheck):
    type: Literal["banned"]
    phrases: tuple[Phrase, ...] = Field(min_length=1)
    whole_words: bool = True


class Required(TextCheck):
    type: Literal["required"]
    phrases: tuple[Phrase, ...] = Field(min_length=1)
    whole_words: bool = True
    any: bool = False  # one of the phrases is enough


class Regex(TextCheck):
    type: Literal["regex"]
    pattern: PatternSource
    must_match: bool = True


class MaxLength(TextCheck):
    type: Literal["max_length"]
    chars: PositiveInt


class Equals(ReferenceCheck):
    type: Literal["equals"]
    ignore_case: bool = False


class Number(ReferenceCheck):
    type: Literal["number"]
    tolerance: NonNegativeFloat = 0
    relative: bool = False  # the tolerance is a share of the reference
    pick: Literal["any", "first", "last"] = "any"  # which of the answer's numbers must agree


class Citations(TextCheck):
    type: Literal["citations"]
    sources: str = "context"  # the column that holds them
    exempt: tuple[Phrase, ...] = ()  # a sentence with one of these needs no citation

    @property
    def needs(self) -> tuple[str, ...]:
        return ("output", self.sources)


class Urls(TextCheck):
    type: Literal["urls"]
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...]


class PersonalData(TextCheck):
    type: Literal["personal_data"]


class Call(CheckEntry):
    type: Literal["call"] = "call"
    call: Annotated[str, StringConstraints(min_length=1)]
    sees: tuple[str, ...] | None = Field(None, min_length=1)  # by default, its parameters' names


def _typed(entry: Any) -> Any:
    if isinstance(entry, dict) and "type" not in entry:
        if "call" not in entry:
            raise ValueError('give a type, such as "max_length", or call = "module:function"')
        return entry | {"type": "call"}
    return entry


CheckConfig = Annotated[
    JsonSchema
    | RequiredFields
    | Banned
    | Required
    | Regex
    | MaxLength
    | Equals
    | Number
    | Citations
    | Urls
    | PersonalData
    | Call
    | CallCheck,
    Field(discriminator="type"),
    BeforeValidator(_typed),
]
