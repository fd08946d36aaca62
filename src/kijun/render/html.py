"""A report as HTML: one file that needs nothing else, or a piece of a notebook or a page."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import repeat

from markupsafe import Markup, escape
from rapidfuzz.distance import Indel

from kijun.i18n import language, tr
from kijun.render import blocks as b
from kijun.render import drawings, figures
from kijun.render.writing import (
    as_table,
    changed_lines,
    clip,
    holds_numbers,
    one_line,
    rows_beyond,
    spans,
    visible,
    without_empty_columns,
)

_PIECES = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)  # Japanese has no spaces to split at
_ALIKE = 0.6  # below this, marks would cover nearly everything
_MOST_PIECES = 20_000
_ROWS = 500
_BRIEF, _QUOTE, _EXCERPT = 20, 2000, 20_000  # characters
# not translated: markup
_PAGE = Markup("""\
<!doctype html>
<html lang="{lang}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
</head>
<body class="kijun"><main class="report">
{body}
</main></body>
</html>""")


def stylesheet() -> str:
    return files(__package__).joinpath("report.css").read_text(encoding="utf-8")


def write(blocks: Sequence[b.Block], footer: str = "") -> str:
    opening = next((block.text for block in blocks if isinstance(block, b.Headline)), "")
    title, body = f"Kijun: {one_line(opening)}", _body(blocks, footer)
    return str(_PAGE.format(lang=language(), title=title, style=Markup(stylesheet()), body=body))


def fragment(blocks: Sequence[b.Block], footer: str = "") -> str:
    """For a notebook. Every rule of the style applies only inside it."""
    page = Markup('<style>{}</style><div class="kijun tex2jax_ignore mathjax_ignore">{}</div>')
    return str(page.format(Markup(stylesheet()), _tag("div", _body(blocks, footer), "report")))


def _body(blocks: Sequence[b.Block], footer: str) -> Markup:
    ending = [_tag("p", footer, "spent")] if footer else []
    return Markup("\n").join([*map(block, blocks), *ending])


def block(block: b.Block) -> Markup:
    match block:
        case b.Headline(text, badge):
            return _tag("div", [cell(badge or ""), _tag("h1", sentence(text))], "headline")
        case b.Heading(text, badge):
            return _tag("h2", [sentence(text), " ", cell(badge or "")])
        case b.Text(text, tone):
            return _tag("p", sentence(text), "" if tone == "plain" else f"note {tone}")
        case b.Next(text):
            return _tag("p", [_tag("strong", tr("Next step")), sentence(text)], "next")
        case b.Table():
            return table(block)
        case b.Chart() | b.Scatter():
            return chart(block) if isinstance(block, b.Chart) else _scatter(block)
        case b.Excerpt():
            return _excerpt(block)
        case b.Code(title, text):
            lines = (_tag("div", line) for line in text.splitlines())
            return _titled(title, _tag("div", lines, "diff"))
        case b.Diff(title):
            return _titled(title, _tag("div", map(_diff_line, changed_lines(block)), "diff"))


def table(table: b.Table) -> Markup:
    if not table.rows:
        return Markup()
    table = without_empty_columns(table)
    shown = table.rows[:_ROWS]
    peers = [cell for row in shown for cell in row if isinstance(cell, b.Figure)]
    axes = {unit: drawings.span(peers, unit) for unit in {figure.unit for figure in peers}}
    kinds = ["count" if holds_numbers(table, i) else "" for i in range(len(table.columns))]

    def data(given: b.Cell, kind: str, row: Sequence[b.Cell]) -> Markup:
        if not isinstance(given, b.Figure):
            brief = isinstance(given, str) and len(str(given)) <= _BRIEF
            return _tag("td", cell(given), "brief" if brief else kind)
        axis = axes[given.unit]
        if given.unit == "number" and axis[1] > 1:  # rows of amounts may each have a unit
            axis = drawings.span((c for c in row if isinstance(c, b.Figure)), given.unit)
        return _tag("td", figure(given, axis))

    names = zip(table.columns, kinds, strict=True)
    head = _tag("tr", (_tag("th" if name else "td", sentence(name), k) for name, k in names))
    body = _tag("tbody", (_tag("tr", map(data, row, kinds, repeat(row))) for row in shown))
    grid = _tag("table", [_tag("thead", head) if any(table.columns) else "", body])
    rest = rows_beyond(table, _ROWS)
    more = _tag("p", tr("And {n:,} more.", n=rest), "caption") if rest else ""
    return _titled(table.title, _scrolling(grid) + more)


def chart(chart: b.Chart) -> Markup:
    keys = (
        _tag("li", one_line(name), f"key series-{place % 4}")
        for place, name in enumerate(chart.series)
    )
    marks = (
        _tag("li", [_tag("b", str(n)), one_line(f"{period}: {badge.text}")], f"pin {badge.tone}")
        for n, (period, badge) in enumerate(chart.marks, 1)
    )
    numbers = [_tag("summary", tr("The numbers")), table(replace(as_table(chart), title=""))]
    legends = [_tag("ul", keys, "legend"), _tag("ul", marks, "legend")]
    drawn = _tag("div", [legends[0], _scrolling(drawings.chart(chart)), legends[1]], "plot")
    return _titled(chart.title, drawn + _tag("details", numbers))


def _scatter(shown: b.Scatter) -> Markup:
    if not shown.points:
        return Markup()
    pins = (
        _tag("li", [_tag("b", drawings.letter(place)), one_line(point.name)], f"pin {point.tone}")
        for place, point in enumerate(shown.points)
    )
    parts = [_tag("ul", pins, "legend"), _tag("div", drawings.scatter(shown), "scatter")]
    return _titled(shown.title, _tag("div", parts, "plot"))


def figure(figure: b.Figure, axis: drawings.Span | None = None) -> Markup:
    seen, unit, limit = figure.estimate, figure.unit, figure.limit
    ends = figures.bounds(seen, unit)
    notes = [
        ends and tr("{low} to {high}", low=ends[0], high=ends[1]),
        figures.fraction(seen),
        limit is not None and tr("limit {limit}", limit=figures.tolerance(limit, unit)),
    ]
    parts = [
        _tag("b", "–" if seen.value is None else figures.amount(seen.value, unit)),
        drawings.interval(figure, axis or drawings.span([figure], unit)),
        _tag("small", " · ".join(note for note in notes if note)),
    ]
    return _tag("span", Markup(" ").join(parts), "figure")


def cell(cell: b.Cell) -> Markup:
    match cell:
        case Markup():  # the app's own links
            return cell
        case str():
            return sentence(cell)
        case int():
            return escape(f"{cell:,}")
        case b.Quote(text):
            return _tag("div", visible(clip(text, _QUOTE)), "quote")
        case b.Badge(text, tone):
            return _tag("span", one_line(text), f"badge {tone}")
        case b.Figure():
            return figure(cell)
    return _tag("span", "–", "caption")


def sentence(text: str) -> Markup:
    """Escape a sentence, and show what stands in backticks as code."""
    return Markup().join(_tag("code", piece) if code else piece for piece, code in spans(text))


def differences(before: str, after: str) -> tuple[Markup, Markup]:
    """Both texts, with what differs between them marked."""
    old, new = (_PIECES.findall(visible(text)) for text in (before, after))
    if len(old) + len(new) > _MOST_PIECES or Indel.normalized_similarity(old, new) < _ALIKE:
        return Markup().join(old), Markup().join(new)
    edits = Indel.opcodes(old, new)
    return (
        _joined((old[e.src_start : e.src_end], e.tag == "equal") for e in edits),
        _joined((new[e.dest_start : e.dest_end], e.tag == "equal") for e in edits),
    )


def _joined(stretches: Iterable[tuple[list[str], bool]]) -> Markup:
    return Markup().join(
        "".join(pieces) if same else Markup("<mark>{}</mark>").format("".join(pieces))
        for pieces, same in stretches
        if pieces
    )


def _excerpt(excerpt: b.Excerpt) -> Markup:
    texts = [visible(clip(text, _EXCERPT)) for text in excerpt.texts.values()]
    marked = differences(*texts) if len(texts) == 2 else texts
    sides = _tag("div", map(_captioned, excerpt.texts, marked), "sides")
    if question := visible(clip(excerpt.question, _EXCERPT)):
        sides = _tag("div", _captioned(tr("Question"), question), "sides") + sides
    return _titled(excerpt.title, sides)


def _captioned(name: str, text: str) -> Markup:
    return _tag("div", [_tag("div", one_line(name), "caption"), _tag("div", text, "quote")])


def _diff_line(line: str) -> Markup:
    shown = "⋯" if line == "@@" else f"{line[0]} {line[1:]}"
    return _tag({"+": "ins", "-": "del"}.get(line[0], "div"), shown)


def _titled(title: str, content: Markup) -> Markup:
    return _tag("figure", [_tag("figcaption", sentence(title)) if title else "", content])


def _scrolling(content: Markup) -> Markup:
    return Markup('<div class="scroll" tabindex="0">{}</div>').format(content)


def _tag(name: str, content: str | Iterable[str], kind: str = "") -> Markup:
    """Whatever is not already `Markup` is escaped. `name` and `kind` are never users' text."""
    inside = escape(content) if isinstance(content, str) else Markup().join(content)
    opening = f'{name} class="{kind}"' if kind else name
    return Markup(f"<{opening}>{inside}</{name}>")
