"""A report is the immutable result of an analysis. Its JSON is the report itself."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib import import_module
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from kijun.errors import KijunError
from kijun.i18n import (
    EVERY_LANGUAGE,
    Language,
    in_language,
    joined,
    language,
    sentences,
    tr,
    trc,
    trn,
)
from kijun.render.blocks import Block, Diff, Excerpt, Headline, Quote, Table, TestResult
from kijun.render.short import shorten
from kijun.render.writing import without_empty_columns

Format = Literal["text", "json", "markdown", "html", "junit"]
SHORT_OF_EVIDENCE = 4  # an exit code
RESUME = tr("Run it again with a higher `--max-calls`. It resumes where it stopped.")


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
    """What a command found. It prints in the language in which it was asked for."""

    calls: int = 0
    system_calls: int = Field(0, exclude_if=lambda n: not n)  # made beside the judges' `calls`
    tokens: TokenUsage = TokenUsage()
    cost: float | None = None  # where the config has prices
    cut_short: bool = False  # by --max-calls
    _language: Language = PrivateAttr(default_factory=lambda: language())

    @property
    def exit_code(self) -> int:
        return 0

    def blocks(self) -> Iterator[Block]:
        """A headline, the evidence, then the next step."""
        raise NotImplementedError

    def junit_steps(self) -> Iterator[TestResult]:
        """What a CI server lists as tests. Unless a report says otherwise, it is one test."""
        blocks = list(self.blocks())
        summary = sentences(*(block.text for block in blocks if isinstance(block, Headline)))
        evidence = [block for block in blocks if not isinstance(block, Headline)]
        yield TestResult("report", "failed" if self.exit_code else "passed", summary, evidence)

    def render(
        self,
        format: Format = "text",
        *,
        verbose: bool = False,
        excerpts: bool = False,
        lang: Language | None = None,
    ) -> str:
        """Write the report in a format, and in another language if `lang` names one.

        Text and Markdown fit a screen, and hold everything with `verbose`.
        Markdown and JUnit get posted, so they quote users' text only with `excerpts`.
        """
        with self._in_language(lang):
            return self._write(format, verbose, excerpts)

    def _in_language(self, lang: Language | None = None) -> AbstractContextManager[None]:
        return in_language(lang or language(self._language))

    def _write(self, format: Format, verbose: bool, excerpts: bool) -> str:
        if format not in get_args(Format):
            raise KijunError(
                tr("There is no format named {name!r}.", name=format),
                tr("Use one of: {names}.", names=", ".join(get_args(Format))),
            )
        if format == "json":
            return self.model_dump_json(indent=2)
        posted = list if excerpts else _unquoted
        content: list[TestResult] | list[Block]
        footer = self._spending()
        if format == "junit":
            content = [replace(step, evidence=posted(step.evidence)) for step in self.junit_steps()]
        else:
            blocks = (posted if format == "markdown" else list)(self.blocks())
            content, footer = self._to_length(blocks, verbose or format == "html")
        written: str = import_module(f"kijun.render.{format}").write(content, footer)
        return written

    def _to_length(self, blocks: list[Block], verbose: bool) -> tuple[list[Block], str]:
        """The blocks to write, and the footer, which says if any part is left out."""
        shown = blocks if verbose else shorten(blocks)
        more = tr("Add --verbose for the full report.") if shown != blocks else None
        return shown, sentences(self._spending(), more)

    def show(self, *, verbose: bool = False) -> None:
        """Print the report: on a terminal, in colour and at its width."""
        from kijun.render import text

        with self._in_language():
            text.show(*self._to_length(list(self.blocks()), verbose))

    def __str__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from kijun.render import html

        with self._in_language():
            return html.fragment(list(self.blocks()), self._spending())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.render())

    def _spending(self) -> str:
        """The footer: the calls, tokens and money that the command spent."""
        spent = []
        if self.calls or self.cut_short:
            spent.append(trn("{n:,} call", "{n:,} calls", self.calls))
        if n := self.system_calls:
            spent.append(trn("{n:,} call to the system", "{n:,} calls to the system", n))
        if self.tokens.input or self.tokens.output:
            spent.append(tr("{input:,} tokens in, {output:,} out", **self.tokens.model_dump()))
        if self.cost:
            cost = f"{self.cost:,.{2 if self.cost >= 1 else 4}f}"
            spent.append(tr("cost {cost}", cost=cost))
        if self.cut_short:
            spent.append(tr("cut short by --max-calls, so the evidence is incomplete"))
        clauses = joined(trc("between clauses", "; "), spent)
        return trc("spent", "{clauses}.", clauses=clauses) if spent else ""


def _unquoted(blocks: Iterable[Block]) -> list[Block]:
    return [
        _without_quotes(block) if isinstance(block, Table) else block
        for block in blocks
        if not isinstance(block, Excerpt | Diff)
    ]


def _without_quotes(table: Table) -> Table:
    rows = [[None if isinstance(cell, Quote) else cell for cell in row] for row in table.rows]
    return without_empty_columns(replace(table, rows=rows))
