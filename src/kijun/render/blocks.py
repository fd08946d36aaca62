"""The blocks in which a report describes itself, once, for every format.

A plain string in a block is Kijun's own words, though it may hold a user's id or name, so writers
escape it too. A `Quote` is users' text: formats that get posted show it only on request.

Text and Markdown are short unless `--verbose` asks for all: they leave out each block that is a
`detail`. What decided the outcome, or changes its meaning, is never one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kijun.stats.estimate import Estimate

Tone = Literal["good", "bad", "warn", "plain"]
Unit = Literal["percent", "points", "number"]  # 92.0%, +3.5 pt, 0.71


@dataclass(frozen=True, slots=True)
class Quote:
    """A user's text in a table's cell."""

    text: str


@dataclass(frozen=True, slots=True)
class Badge:
    """A word or two of status, in the colour of its tone."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Figure:
    """An estimate to show with its interval, and the limit that it is held to."""

    estimate: Estimate
    unit: Unit = "percent"
    limit: float | None = None


Cell = str | int | Quote | Badge | Figure | None


@dataclass(frozen=True, slots=True, kw_only=True)
class _Block:
    detail: bool = False  # left out of a short report


@dataclass(frozen=True, slots=True)
class Headline(_Block):
    """The one plain sentence that opens a report."""

    text: str
    badge: Badge | None = None


@dataclass(frozen=True, slots=True)
class Heading(_Block):
    text: str
    badge: Badge | None = None


@dataclass(frozen=True, slots=True)
class Text(_Block):
    """A paragraph. Commands and names stand in `backticks`."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Table(_Block):
    """Rows of cells. Writers show the first rows that suit their format, and count the rest."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    brief: int | None = None  # how many rows a short report keeps, if the first say enough
    left_out: int = 0  # rows beyond those given


@dataclass(frozen=True, slots=True)
class Chart(_Block):
    """Rates over a shared axis of periods, with a note at some of them."""

    title: str
    periods: Sequence[str]
    series: dict[str, Sequence[Estimate | None]]
    marks: Sequence[tuple[str, Badge]] = ()


@dataclass(frozen=True, slots=True)
class Point:
    """One thing in a scatter plot: an amount, and a rate with its interval."""

    name: str
    x: float
    y: Estimate
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Scatter(_Block):
    """Rates against an amount, such as cost. Only HTML shows it, so give a table too."""

    title: str
    x: str  # what the amounts are
    points: Sequence[Point]


@dataclass(frozen=True, slots=True)
class Excerpt(_Block):
    """Users' texts under their captions, side by side where there are several."""

    title: str
    texts: dict[str, str]
    question: str = ""  # that the texts answer


@dataclass(frozen=True, slots=True)
class Diff(_Block):
    """The lines that differ between two of a user's texts."""

    title: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Code(_Block):
    """Lines to paste, such as a part of kijun.toml. They are never wrapped."""

    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Next(_Block):
    """What to do now. It ends a report."""

    text: str


Block = Headline | Heading | Text | Table | Chart | Scatter | Excerpt | Diff | Code | Next


@dataclass(frozen=True, slots=True)
class TestResult:
    """One step of a decision, which JUnit lists as one test."""

    name: str
    result: Literal["passed", "failed", "skipped"]
    summary: str
    evidence: Sequence[Block] = ()


def details(blocks: Iterable[Block], when: bool = True) -> Iterator[Block]:
    """The same blocks, left out of a short report if `when` holds. Warnings stay in it."""
    for block in blocks:
        warns = isinstance(block, Text) and block.tone in ("warn", "bad")
        yield replace(block, detail=True) if when and not warns else block


def quoted(text: str | None) -> Quote | None:
    """A cell that quotes `text`, or an empty cell if there is none."""
    return Quote(text) if text else None


def filled_table(
    columns: Mapping[str, Sequence[Cell]], title: str, brief: int | None = None
) -> Table:
    """A table of these columns, leaving out those that are empty."""
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return Table(list(filled), list(zip(*filled.values(), strict=True)), title, brief)
