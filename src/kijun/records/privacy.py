"""The entry `[privacy]` of `kijun.toml`."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, field_validator

from kijun.records.base import Strict
from kijun.records.texts import PatternSource

KindName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
Patterns = dict[KindName, PatternSource]


class PrivacyConfig(Strict):
    names: Literal["mask", "rules", "keep"] | None = Field(
        None,
        description="Whether names are masked with models, by rules alone, or not at all.",
    )
    retention_days: int = Field(
        90,
        ge=1,
        le=36_500,
        description="How many days production text is kept before it is purged.",
    )
    allow: tuple[str, ...] = Field(
        (),
        description="Public values that are not personal, or `@example.com` for a whole domain.",
    )
    public_columns: tuple[str, ...] = Field(
        (),
        description="Columns, such as `context`, whose values may all go into git.",
    )
    patterns: Patterns = Field(
        {}, description="Regular expressions for the project's own kinds of personal data, by name."
    )
    models: dict[Literal["en", "ja"], str] = Field(
        {}, description="The spaCy pipeline that finds names, for `en` and for `ja`."
    )

    @field_validator(
        "patterns", mode="before", json_schema_input_type=Patterns | list[PatternSource]
    )
    @classmethod
    def _name_a_list(cls, given: Any) -> Any:
        if isinstance(given, list):
            return {f"pattern{number}": source for number, source in enumerate(given, 1)}
        return given
