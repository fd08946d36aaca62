"""The entry `[privacy]` of `kijun.toml`."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, field_validator

from kijun.records.base import Strict
from kijun.records.patterns import PatternSource

KindName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]


class PrivacyConfig(Strict):
    names: Literal["mask", "keep"] | None = None
    retention_days: int = Field(90, ge=1, le=36_500)
    allow: tuple[str, ...] = ()  # public values, or "@example.com" for a whole domain
    patterns: dict[KindName, PatternSource] = {}  # the project's own kinds of personal data
    models: dict[Literal["en", "ja"], str] = {}  # spaCy pipelines that find names

    @field_validator("patterns", mode="before")
    @classmethod
    def _name_a_list(cls, given: Any) -> Any:
        if isinstance(given, list):
            return {f"pattern{number}": source for number, source in enumerate(given, 1)}
        return given
