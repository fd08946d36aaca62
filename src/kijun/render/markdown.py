"""A report for a pull request comment: short, and with users' text only on request."""

import re
from collections.abc import Iterable

from kijun.i18n import tr, trn
from kijun.render import blocks as b
from kijun.render import figures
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

_ROWS = 12
_LENGTH = 30_000  # characters; GitHub refuses a comment of 65,536
_QUOTE, _EXCERPT = 200, 800
_MARKS = {"good": "🟢 ", "bad": "🔴 ", "warn": "🟡 ", "plain": ""}
_SYNTAX = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_LIST = re.compile(r"^\s*(\d*)([-+.)])(?=\s|-|$)")
_LINKS = re.compile(r"\B@\w|\w@\w|://|www\.|#\d")  # GitHub links these even when they are escaped


def write(blocks: Iterable[b.Block], footer: str = "") -> str:
    parts, room = [], _LENGTH
    for block in blocks:
        part = _block(block)
        room -= len(part)
        if room > 0 or isinstance(block, b.Next):
            parts.append(part)
        elif room + len(part) > 0:
            parts.append(tr("The rest is too long for a comment. `--format html` shows it all."))
    return "\n\n".join(filter(None, [*parts, footer and f"<sub>{_inline(footer)}</sub>"]))


def _block(block: b.Block) -> str:
    match block:
        case b.Headline(text, badge):
            return (f"## {_cell(badge)}\n\n" if badge else "") + _bold(text)
        case b.Heading(text, badge):
            return f"### {_inline(text)}" + (f" · {_cell(badge)}" if badge else "")
        case b.Text(text, tone):
            return _OPENS_LIST.sub(r"\1\\\2", _MARKS[tone] + _inline(text))
        case b.Next(text):
            return "**" + tr("Next:") + f"** {_inline(text)}"
        case b.Table() | b.Chart():
            return _table(as_table(block) if isinstance(block, b.Chart) else block)
        case b.Scatter():
            return ""
        case b.Excerpt(title):
            quoted = (f"{_inline(name)}:\n\n{_fenced(text)}" for name, text in captioned(block))
            return "\n\n".join([_bold(title), *quoted])
        case b.Code(title, text):
            return _bold(title) + "\n\n" + _fenced(text)
        case b.Diff(title):
            return _bold(title) + "\n\n" + _fenced("\n".join(changed_lines(block)), "diff")


def _table(table: b.Table) -> str:
    if not table.rows:
        return ""
    rule = ["--:" if holds_numbers(table, i) else "---" for i in range(len(table.columns))]
    rows = [map(_inline, table.columns), rule, *(map(_cell, row) for row in table.rows[:_ROWS])]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    title = [_bold(table.title), ""] if table.title else []
    rest = rows_beyond(table, _ROWS)
    more = ["", trn("And {n:,} more row.", "And {n:,} more rows.", rest)] if rest else []
    return "\n".join(title + lines + more)


def _cell(cell: b.Cell) -> str:
    match cell:
        case str():
            return _inline(cell)
        case int():
            return f"{cell:,}"
        case b.Quote(text):
            return _code(one_line(clip(text, _QUOTE)))
        case b.Badge(text, tone):
            return _MARKS[tone] + _inline(text)
        case b.Figure():
            return str(figures.describe(cell))
    return ""


def _bold(sentence: str) -> str:
    return f"**{_inline(sentence).strip()}**"


def _inline(sentence: str) -> str:
    return "".join(
        _code(piece) if code else " ".join(map(_word, piece.split(" ")))
        for piece, code in spans(sentence)
    )


def _word(word: str) -> str:
    return f" {_code(word)} " if _LINKS.search(word) else _SYNTAX.sub(r"\\\g<0>", word)


def _code(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def _fenced(text: str, language: str = "text") -> str:
    shown = visible(clip(text, _EXCERPT))
    return f"{_ticks(shown, 3)}{language}\n{shown}\n{_ticks(shown, 3)}"


def _ticks(text: str, at_least: int) -> str:
    """More backticks than `text` holds in a row, so that it cannot close its own fence."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
