"""A report is the immutable result of an analysis. Its JSON is the report itself."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from kijun.errors import KijunError
from kijun.i18n import EVERY_LANGUAGE
from kijun.render.blocks import Block, Diff, Excerpt, Headline, Quote, Table, TestResult
from kijun.render.figures import count
from kijun.render.writing import without_empty_columns

Format = Literal["text", "json", "markdown", "html", "junit"]
SHORT_OF_EVIDENCE = 4  # an exit code
RESUME = "Run it again with a higher `--max-calls`. It resumes where it stopped."


class Part(BaseModel):
    """A report, or a piece of one."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def stored(self) -> str:
        """The JSON that the store or a bundle keeps, with Kijun's own words in every language."""
        return self.model_dump_json(context=EVERY_LANGUAGE)


class TokenUsage(Part):
    input: int = 0
    output: int = 0


class Report(Part):
    calls: int = 0
    tokens: TokenUsage = TokenUsage()
    cost: float | None = None  # where the config has prices
    cut_short: bool = False  # by --max-calls

    @property
    def exit_code(self) -> int:
        return 0

    def blocks(self) -> Iterator[Block]:
        """A headline, the evidence, then the next step."""
        raise NotImplementedError

    def junit_steps(self) -> Iterator[TestResult]:
        """What a CI server lists as tests. Unless a report says otherwise, it is one test."""
        blocks = list(self.blocks())
        summary = " ".join(block.text for block in blocks if isinstance(block, Headline))
        evidence = [block for block in blocks if not isinstance(block, Headline)]
        yield TestResult("report", "failed" if self.exit_code else "passed", summary, evidence)

    def render(self, format: Format = "text", *, excerpts: bool = False) -> str:
        """Markdown and JUnit get posted, so they quote users' text only with `excerpts`."""
        if format not in get_args(Format):
            known = ", ".join(get_args(Format))
            raise KijunError(f"There is no format named {format!r}.", f"Use one of: {known}.")
        if format == "json":
            return self.model_dump_json(indent=2)
        posted = list if excerpts else _unquoted
        content: list[TestResult] | list[Block]
        if format == "junit":
            content = [replace(step, evidence=posted(step.evidence)) for step in self.junit_steps()]
        else:
            content = (posted if format == "markdown" else list)(self.blocks())
        written: str = import_module(f"kijun.render.{format}").write(content, self._spending())
        return written

    def show(self) -> None:
        """Print the report: on a terminal, in colour and at its width."""
        from kijun.render import text

        text.show(self.blocks(), self._spending())

    def __str__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from kijun.render import html

        return html.fragment(list(self.blocks()), self._spending())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.render())

    def _spending(self) -> str:
        spent = [count(self.calls, "call")] if self.calls or self.cut_short else []
        if self.tokens.input or self.tokens.output:
            spent.append(f"{self.tokens.input:,} tokens in, {self.tokens.output:,} out")
        if self.cost:
            spent.append(f"cost {self.cost:,.{2 if self.cost >= 1 else 4}f}")
        if self.cut_short:
            spent.append("cut short by --max-calls, so the evidence is incomplete")
        return "; ".join(spent) + "." if spent else ""


def _unquoted(blocks: Iterable[Block]) -> list[Block]:
    return [
        _without_quotes(block) if isinstance(block, Table) else block
        for block in blocks
        if not isinstance(block, Excerpt | Diff)
    ]


def _without_quotes(table: Table) -> Table:
    rows = [[None if isinstance(cell, Quote) else cell for cell in row] for row in table.rows]
    return without_empty_columns(replace(table, rows=rows))
