"""Where the story is told: it runs each command for real, and shows the gist of its report."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from io import StringIO
from typing import TypeVar

from rich.console import Console
from rich.text import Text as Styled

from kijun.render import text
from kijun.render.blocks import Block, Heading, Text
from kijun.render.report import Report

AnyReport = TypeVar("AnyReport", bound=Report)
Command = Callable[[Sequence[str]], Report]  # from the words after `kijun` to its report


@dataclass
class Stage:
    command: Command
    console: Console = field(default_factory=lambda: Console(highlight=False))
    _scenes: int = 0

    def scene(self, title: str, setting: str) -> None:
        self._scenes += 1
        self.console.print()
        self.show(Heading(f"{self._scenes}. {title}"), Text(setting))
        self.console.print()

    def show(self, *blocks: Block) -> None:
        for block in blocks:
            text.show([block], "", self.console)

    def prompt(self, line: str, comment: str = "") -> None:
        typed = Styled.assemble(
            ("$ ", "dim"), (line, "cyan"), (comment and f"  # {comment}", "dim")
        )
        self.console.print(typed, soft_wrap=True)

    def run(self, line: str, kind: type[AnyReport], *, quietly: bool = False) -> AnyReport:
        """`line` is as one types it: `kijun` and its arguments, after any NAME=VALUE."""
        if not quietly:
            self.prompt(line)
        words = shlex.split(line)
        start = words.index("kijun")
        settings = dict(word.split("=") for word in words[:start])
        with environment(**settings), redirect_stderr(StringIO()):  # progress bars would flicker
            report = self.command(words[start + 1 :])
        assert isinstance(report, kind)
        return report

    def decide(self, line: str, kind: type[AnyReport]) -> AnyReport:
        """Run it, and show the sentence that its report opens with."""
        report = self.run(line, kind)
        self.show(next(report.blocks()))
        return report


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
