"""The short form of a report: the answer, the evidence that decided it, and the next step."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, takewhile
from operator import eq

from kijun.render import blocks as b
from kijun.render import wrapping
from kijun.render.writing import clip

_QUOTE, _EXCERPT = 100, 190  # columns of a terminal
_LINES = 2  # of an excerpt
_LEAD_IN = 30  # characters


def shorten(blocks: Iterable[b.Block]) -> list[b.Block]:
    """Leave out the details, and cut tables and users' texts. What is whole stays equal."""
    return [_shortened(block) for block in blocks if not block.detail]


def _shortened(block: b.Block) -> b.Block:
    match block:
        case b.Table(rows=rows, brief=brief):
            kept = [[_cell(cell) for cell in row] for row in rows[:brief]]
            if kept != [list(row) for row in rows]:
                return replace(block, rows=kept, left_out=block.left_out + len(rows) - len(kept))
        case b.Excerpt(texts=texts):
            cut = {name: _telling_part(text, texts.values()) for name, text in texts.items()}
            return replace(block, texts=cut, question=_telling_part(block.question, ()))
    return block


def _cell(cell: b.Cell) -> b.Cell:
    return b.Quote(_within(cell.text, _QUOTE)) if isinstance(cell, b.Quote) else cell


def _telling_part(text: str, beside: Iterable[str]) -> str:
    """The start of a text or, if it starts like one beside it, the place where they part."""
    starts = (sum(takewhile(bool, map(eq, text, other))) for other in beside if other != text)
    alike = max(starts, default=0)
    if alike > 2 * _LEAD_IN and _within(text, _EXCERPT) != text:
        text = "…" + text[alike - _LEAD_IN :]
    return _within(" ".join(text.split()) if text.count("\n") >= _LINES else text, _EXCERPT)


def _within(text: str, columns: int) -> str:
    return clip(text, sum(w <= columns for w in accumulate(map(wrapping.width, text[:columns]))))
