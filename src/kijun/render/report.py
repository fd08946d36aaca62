"""A report is the immutable result of an analysis. Its JSON is the report itself."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, ConfigDict

from kijun.render.blocks import Block

Format = Literal["text", "json", "markdown", "html", "junit"]


class Part(BaseModel):
    """A report, or a piece of one."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Tokens(Part):
    input: int = 0
    output: int = 0


class Report(Part):
    calls: int = 0
    tokens: Tokens = Tokens()
    cost: float | None = None  # where the config has prices
    cut_short: bool = False  # by --max-calls

    @property
    def exit_code(self) -> int:
        return 0

    def blocks(self) -> Iterator[Block]:
        """A headline, the evidence, then the next step."""
        raise NotImplementedError

    def render(self, format: Format = "text", *, excerpts: bool = False) -> str:
        return self.model_dump_json(indent=2)
