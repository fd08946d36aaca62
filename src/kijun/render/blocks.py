"""The blocks in which a report describes itself, once, for every format.

A plain string in a block is Kijun's own words, though it may hold a user's id or name, so writers
escape it too. A `Quote` is users' text: formats that get posted show it only on request.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True, slots=True)
class Headline:
    """The one plain sentence that opens a report."""

    text: str
    badge: Badge | None = None


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    badge: Badge | None = None


@dataclass(frozen=True, slots=True)
class Text:
    """A paragraph. Commands and names stand in `backticks`."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Table:
    """Rows of cells. Writers show the first rows that suit their format, and count the rest."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""


@dataclass(frozen=True, slots=True)
class Chart:
    """Rates over a shared axis of periods, with a note at some of them."""

    title: str
    periods: Sequence[str]
    series: dict[str, Sequence[Estimate | None]]
    marks: Sequence[tuple[str, Badge]] = ()


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Users' texts under their captions, side by side where there are several."""

    title: str
    texts: dict[str, str]


@dataclass(frozen=True, slots=True)
class Diff:
    """The lines that differ between two of a user's texts."""

    title: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Code:
    """Lines to paste, such as a part of kijun.toml. They are never wrapped."""

    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Next:
    """What to do now. It ends a report."""

    text: str


Block = Headline | Heading | Text | Table | Chart | Excerpt | Diff | Code | Next


@dataclass(frozen=True, slots=True)
class TestResult:
    """One step of a decision, which JUnit lists as one test."""

    name: str
    result: Literal["passed", "failed", "skipped"]
    summary: str
    evidence: Sequence[Block] = ()


def quoted(text: str | None) -> Quote | None:
    """A cell that quotes `text`, or an empty cell if there is none."""
    return Quote(text) if text else None


def filled_table(columns: Mapping[str, Sequence[Cell]], title: str) -> Table:
    """A table of these columns, leaving out those that are empty."""
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return Table(list(filled), list(zip(*filled.values(), strict=True)), title)
