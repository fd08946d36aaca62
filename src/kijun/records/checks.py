"""A check's entry in `kijun.toml`: `[checks.NAME]`."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveInt,
    StringConstraints,
)

from kijun.i18n import tr
from kijun.records.agents import CallCheck
from kijun.records.columns import COST, LATENCY
from kijun.records.findings import CheckEntry
from kijun.records.texts import PatternSource, plain


def _visible(phrase: str) -> str:
    if not plain(phrase).strip():
        raise ValueError(tr("it is blank"))
    return phrase


def _host(host: str) -> str:
    if not host or set(host.removeprefix("*.")) & set("/:@*?# "):
        raise ValueError(tr('give a host alone, such as "example.com" or "*.example.com"'))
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
    type: Literal["json_schema"] = Field(
        description="The answer must be JSON that fits a JSON Schema."
    )
    shape: str | dict[str, JsonValue] = Field(
        alias="schema", description="The path of the schema's file, or the schema itself."
    )


class RequiredFields(TextCheck):
    type: Literal["required_fields"] = Field(
        description="The answer must be JSON with none of these fields missing or empty."
    )
    fields: tuple[Phrase, ...] = Field(
        min_length=1, description="Keys, or paths with dots such as `items.0.name`."
    )


class Banned(TextCheck):
    type: Literal["banned"] = Field(description="The answer must say none of these phrases.")
    phrases: tuple[Phrase, ...] = Field(
        min_length=1, description="Found whatever their width, case or spacing."
    )
    whole_words: bool = Field(True, description="Whether a match inside a longer word is ignored.")


class Required(TextCheck):
    type: Literal["required"] = Field(description="The answer must say these phrases.")
    phrases: tuple[Phrase, ...] = Field(
        min_length=1, description="Found whatever their width, case or spacing."
    )
    whole_words: bool = Field(True, description="Whether a match inside a longer word is ignored.")
    any: bool = Field(False, description="Whether one of the phrases is enough.")


class Regex(TextCheck):
    type: Literal["regex"] = Field(
        description="The answer must match a regular expression, or must not."
    )
    pattern: PatternSource = Field(
        description="The regular expression, which may match anywhere in the answer."
    )
    must_match: bool = Field(True, description="If false, a match is the failure.")


class MaxLength(TextCheck):
    type: Literal["max_length"] = Field(description="The answer must not be too long.")
    chars: PositiveInt = Field(description="The most characters allowed.")


class Equals(ReferenceCheck):
    type: Literal["equals"] = Field(
        description="The answer must equal `reference`, apart from width, spacing and key order."
    )
    ignore_case: bool = Field(False, description="Whether case is ignored too.")


class Number(ReferenceCheck):
    type: Literal["number"] = Field(description="The answer must hold the number in `reference`.")
    tolerance: NonNegativeFloat = Field(0, description="How far from the reference it may be.")
    relative: bool = Field(False, description="Whether the tolerance is a share of the reference.")
    pick: Literal["any", "first", "last"] = Field(
        "any", description="Which of the answer's numbers must agree."
    )


class Citations(TextCheck):
    type: Literal["citations"] = Field(
        description="Each claim must carry a citation that names a supplied source."
    )
    sources: str = Field("context", description="The column that holds the sources.")
    exempt: tuple[Phrase, ...] = Field(
        (), description="A sentence with one of these phrases needs no citation."
    )

    @property
    def needs(self) -> tuple[str, ...]:
        return ("output", self.sources)


class Urls(TextCheck):
    type: Literal["urls"] = Field(description="Every link must lead to an allowed host.")
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = Field(
        description="The allowed hosts; `*.example.com` allows every subdomain."
    )


class PersonalData(TextCheck):
    type: Literal["personal_data"] = Field(
        description="The answer must hold no personal data, names aside."
    )


class Retrieval(CheckEntry):
    type: Literal["recall", "precision", "reciprocal_rank", "ndcg"] = Field(
        description="The retrieved documents must score well enough against the relevant ones."
    )
    k: PositiveInt | None = Field(
        None, description="How many of the first retrieved documents count; by default, all."
    )
    at_least: float = Field(gt=0, le=1, description="The lowest score with which an output passes.")
    retrieved: str = Field(
        "retrieved_ids", description="The column with the retrieved documents' ids, best first."
    )
    relevant: str = Field(
        "relevant_ids", description="The column with the relevant ids, or a grade for each id."
    )

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.retrieved, self.relevant)


class BudgetCheck(CheckEntry):
    """A check that holds the number in one column to a limit."""

    column: ClassVar[str]
    limit: NonNegativeFloat

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.column,)


class MaxLatency(BudgetCheck):
    column = LATENCY

    type: Literal["max_latency"] = Field(description="The answer must not take too long.")
    limit: NonNegativeFloat = Field(alias="ms", description="The highest `latency_ms` allowed.")


class MaxCost(BudgetCheck):
    column = COST

    type: Literal["max_cost"] = Field(description="The answer must not cost too much.")
    limit: NonNegativeFloat = Field(alias="amount", description="The highest `cost` allowed.")


class FunctionCheck(CheckEntry):
    type: Literal["call"] = Field(
        "call", description="A function of your own must pass the output."
    )
    call: Annotated[str, StringConstraints(min_length=1)] = Field(
        description="`module:function`; it returns a bool, or a pair of a bool and a reason."
    )
    sees: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="The columns that it is given; by default, those that its parameters name.",
    )
    reads: tuple[str, ...] | None = Field(
        None,
        description="The files that the function reads; by default, those that its code names.",
    )
    timeout: float = Field(
        120,
        gt=0,
        description="Seconds for one output; a plain function has no limit unless this is set.",
    )


def _typed(entry: Any) -> Any:
    if isinstance(entry, dict) and "type" not in entry:
        if "call" not in entry:
            raise ValueError(tr('give a type, such as "max_length", or call = "module:function"'))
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
    | Retrieval
    | MaxLatency
    | MaxCost
    | FunctionCheck
    | CallCheck,
    Field(discriminator="type"),
    BeforeValidator(_typed),
]
