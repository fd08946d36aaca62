"""A report for a terminal. Users' text is never parsed as markup, and no id or figure is cut."""

from collections.abc import Iterable, Iterator, Sequence
from io import StringIO

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text as Styled

from kijun.i18n import tr, trn
from kijun.render import blocks as b
from kijun.render import figures, wrapping
from kijun.render.writing import (
    as_table,
    captioned,
    changed_lines,
    clip,
    holds_numbers,
    one_line,
    rows_beyond,
    spans,
    visible,
)

_ROWS = 30
_PROSE_WIDTH, _TABLE_WIDTH = 100, 120
_NARROWEST_PROSE = 24  # a column of sentences never wraps tighter than this
_QUOTE, _EXCERPT = 200, 1200  # characters
_COLOURS = {"good": "green", "bad": "red", "warn": "yellow", "plain": "none"}


def write(blocks: Iterable[b.Block], footer: str = "") -> str:
    page = StringIO()
    console = Console(file=page, width=_TABLE_WIDTH, force_terminal=False, force_jupyter=False)
    show(blocks, footer, console)
    return page.getvalue().rstrip("\n")


def show(blocks: Iterable[b.Block], footer: str, console: Console | None = None) -> None:
    console = console or Console()
    parts = [lines for block in blocks if (lines := list(_lines(block, console)))]
    if footer:
        parts.append(list(_prose(Styled(footer, "dim"), console)))
    for place, lines in enumerate(parts):
        if place:
            console.print()
        for line in lines:
            line.rstrip()
            console.print(line, soft_wrap=True)


def _lines(block: b.Block, console: Console) -> Iterator[Styled]:
    match block:
        case b.Headline(text, badge):
            lead = [_stamp(badge, console), Styled(" ")] if badge else []
            yield from _prose(Styled.assemble(*lead, _sentence(text, "bold")), console)
        case b.Heading(text, badge):
            tail = [Styled("  "), _cell(badge)] if badge else []
            yield Styled.assemble(_sentence(text, "bold underline"), *tail)
        case b.Text(text, tone):
            yield from _prose(_sentence(text, _COLOURS[tone]), console)
        case b.Next(text):
            yield from _prose(Styled.assemble((tr("Next:"), "bold"), " ", _sentence(text)), console)
        case b.Table() | b.Chart():
            yield from _table(as_table(block) if isinstance(block, b.Chart) else block, console)
        case b.Excerpt():
            yield from _excerpt(block, console)
        case b.Code(title, text):
            yield _sentence(title, "bold")
            yield from (Styled(f"  {visible(line)}", "cyan") for line in text.splitlines())
        case b.Diff(title):
            yield _sentence(title, "bold")
            for line in changed_lines(block):
                yield Styled(f"  {line}", {"+": "green", "-": "red"}.get(line[0], "dim"))


def _prose(text: Styled, console: Console, indent: int = 0) -> Iterable[Styled]:
    """Only a terminal gets wrapped lines, so that a sentence in a log can be searched for."""
    if not console.is_terminal:
        return text.split()
    room = min(console.width, _PROSE_WIDTH) - indent
    return _break_japanese(text, room).wrap(console, room, overflow="fold")


def _break_japanese(text: Styled, room: int, unit: wrapping.Unit = wrapping.CHARACTER) -> Styled:
    """Add the line breaks that Rich, which breaks at spaces, would not find."""
    if not wrapping.has_japanese(text.plain):
        return text
    lines = [
        part
        for line in text.split(allow_blank=True)
        for part in line.divide(wrapping.breaks(line.plain, room, unit))
    ]
    for line in lines:
        line.rstrip()
    return Styled("\n").join(lines)


def _sentence(text: str, style: str = "") -> Styled:
    pieces = (Styled(f"`{piece}`", "cyan") if code else piece for piece, code in spans(text))
    return Styled.assemble(*pieces, style=style)


def _stamp(badge: b.Badge, console: Console) -> Styled:
    if console.color_system is None:
        return Styled(f"[{one_line(badge.text)}]")
    return Styled(f" {one_line(badge.text)} ", f"bold reverse {_COLOURS[badge.tone]}")


def _excerpt(excerpt: b.Excerpt, console: Console) -> Iterator[Styled]:
    yield _sentence(excerpt.title, "bold")
    for caption, text in captioned(excerpt):
        yield Styled(f"  {one_line(caption)}", "dim")
        for line in _prose(Styled(visible(clip(text, _EXCERPT))), console, indent=4):
            yield Styled.assemble(("  │ ", "dim"), line)


def _table(table: b.Table, console: Console) -> Iterator[Styled]:
    if not table.rows:
        return
    if table.title:
        yield _sentence(table.title, "bold")
    cells = list(zip(*table.rows[:_ROWS], strict=True))
    columns = [_column(column) for column in cells]
    headers = [Styled(one_line(name), "dim") for name in table.columns]
    widths = _widths(headers, cells, columns, console.width)
    if console.is_terminal and _across(widths) > console.width:
        columns = [_column(column, stacked=True) for column in cells]
        widths = _widths(headers, cells, columns, console.width)
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, header_style="", border_style="dim")
    grid.show_header = any(table.columns)
    for place, (header, width) in enumerate(zip(headers, widths, strict=True)):
        right = holds_numbers(table, place)
        grid.add_column(
            _break_japanese(header, width, wrapping.WORD),
            width=width,
            justify="right" if right else "left",
            overflow="fold",
        )
    for row in zip(*columns, strict=True):
        grid.add_row(*map(_break_japanese, row, widths))
    room = console.options.update_width(sum(widths) + 3 * len(widths))
    for line in console.render_lines(grid, room, pad=False):
        yield Styled.assemble(*((part.text, part.style or "") for part in line))
    if rest := rows_beyond(table, _ROWS):
        yield Styled(" " + trn("and {n:,} more row", "and {n:,} more rows", rest), "dim")


def _widths(
    headers: list[Styled], cells: list[tuple[b.Cell, ...]], columns: list[list[Styled]], room: int
) -> list[int]:
    """Sentences and headers wrap to fit. Where that is not enough, the table runs wide."""
    widths, floors = [], []
    for header, given, shown in zip(headers, cells, columns, strict=True):
        widths.append(max(1, *map(_width, (header, *shown))))
        floors.append(max(1, _longest(header, wrapping.WORD), *map(_floor, given, shown)))
    for _ in range(min(_across(widths) - room, sum(widths) - sum(floors))):
        widths[max(range(len(widths)), key=lambda i: widths[i] - floors[i])] -= 1
    return widths


def _across(widths: list[int]) -> int:
    return sum(widths) + 3 * len(widths) - 1


def _width(text: Styled) -> int:
    return max(map(cell_len, text.plain.split("\n")))


def _floor(cell: b.Cell, shown: Styled) -> int:
    if isinstance(cell, b.Quote):
        return min(shown.cell_len, _NARROWEST_PROSE)
    if isinstance(cell, str):
        return max(min(shown.cell_len, _NARROWEST_PROSE), _longest(shown, wrapping.CHARACTER))
    return _width(shown)


def _longest(text: Styled, unit: wrapping.Unit) -> int:
    return max(map(cell_len, unit.findall(text.plain)), default=0)


def _column(cells: Sequence[b.Cell], stacked: bool = False) -> list[Styled]:
    """A column's figures line up part by part: value, interval, count and limit.

    The count and the limit take a second line if `stacked`.
    """
    parts = {i: _parts(cell) for i, cell in enumerate(cells) if isinstance(cell, b.Figure)}
    widths = [max(map(cell_len, same)) for same in zip(*parts.values(), strict=True)]
    shown = [_cell(cell) for cell in cells]
    for place, (value, *rest) in parts.items():
        notes = [set_cell_size(t, w) for t, w in zip(rest, widths[1:], strict=True) if w]
        lines = [notes[:1], notes[1:]] if stacked else [notes]
        beside = "\n".join(filter(None, ("  ".join(line).rstrip() for line in lines)))
        padding = " " * (widths[0] - cell_len(value))
        shown[place] = Styled.assemble(padding, value, (f" {beside}".rstrip(), "dim"))
    return shown


def _parts(figure: b.Figure) -> tuple[str, str, str, str]:
    ends, limit = figures.bounds(figure.estimate, figure.unit), figure.limit
    return (
        str(figures.amount(figure.estimate.value, figure.unit)),
        "({})".format(tr("{low} to {high}", low=ends[0], high=ends[1])) if ends else "",
        figures.fraction(figure.estimate),
        "" if limit is None else tr("limit {limit}", limit=figures.tolerance(limit, figure.unit)),
    )


def _cell(cell: b.Cell) -> Styled:
    match cell:
        case str():
            return _sentence(cell)
        case int():
            return Styled(f"{cell:,}")
        case b.Quote(text):
            return Styled(one_line(clip(text, _QUOTE)), "italic")
        case b.Badge(text, tone):
            return Styled(one_line(text), f"bold {_COLOURS[tone]}")
    return Styled("-", "dim")
