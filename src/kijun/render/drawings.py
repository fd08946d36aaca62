"""Intervals and charts as inline SVG. Colours come from classes, so that a strict policy holds."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from markupsafe import Markup

from kijun.i18n import tr
from kijun.render import figures
from kijun.render.blocks import Chart, Figure, Scatter, Unit
from kijun.render.writing import clip, one_line
from kijun.stats.estimate import Estimate

Span = tuple[float, float]
Scale = Callable[[float], float]

_WIDTH, _HEIGHT = 1000, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 16, 30, 30
_AXIS_LABELS = 7
_PLOT_HEIGHT = 240
_WIDE_RANGE = 20  # amounts that differ more times than this get a log scale
_MOST_DOTS = 60  # more would merge into a thick line


def span(shown: Iterable[Figure], unit: Unit) -> Span:
    """The axis that figures of one unit share, so that their intervals can be compared by eye."""
    ends = [
        end
        for figure in shown
        if figure.unit == unit
        for end in (figure.estimate.value, figure.estimate.low, figure.estimate.high, figure.limit)
        if end is not None
    ]
    if unit == "points":
        reach = max([0.05, *map(abs, ends)]) * 1.1
        return -reach, reach
    return min([0, *ends]), max([1, *ends])


def interval(figure: Figure, axis: Span) -> Markup:
    """Draw an estimate against its limit. Screen readers skip it, and read the numbers."""
    x, seen = _scale(axis, (5, 115)), figure.estimate
    if seen.value is None:
        return Markup()
    shapes = [_shape("line", "track", x1=5, x2=115, y1=8, y2=8)]
    if axis[0] < 0:
        shapes.append(_shape("line", "zero", x1=x(0), x2=x(0), y1=3, y2=13))
    if seen.low is not None and seen.high is not None:
        shapes.append(_shape("line", "range", x1=x(seen.low), x2=x(seen.high), y1=8, y2=8))
    limits = [] if figure.limit is None else [figure.limit]
    if figure.unit == "points":  # a bias is too large in either direction
        limits += [-limit for limit in limits if limit > 0]
    shapes += [_shape("line", "limit", x1=x(at), x2=x(at), y1=1, y2=15) for at in limits]
    shapes.append(_shape("circle", "point", cx=x(seen.value), cy=8, r=3.5))
    return Markup('<svg class="interval" viewBox="0 0 120 16" aria-hidden="true">{}</svg>').format(
        Markup().join(shapes)
    )


def chart(shown: Chart) -> Markup:
    """Draw each series as a line in the band of its intervals. Marks are numbered from 1."""
    ticks = _ticks([e for series in shown.series.values() for e in series if e])
    x = _scale((-0.5, max(len(shown.periods), 1) - 0.5), (_LEFT, _WIDTH - _RIGHT))
    y = _scale((ticks[0], ticks[-1]), (_HEIGHT - _BOTTOM, _TOP))
    shapes = [*_axes(shown.periods, ticks, x, y), *_marks(shown, x)]
    for place, series in enumerate(shown.series.values()):
        drawn = Markup().join(_series(shown.periods, series, x, y))
        shapes.append(_shape("g", f"series-{place % 4}", drawn))
    return Markup(
        '<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>'
    ).format(_WIDTH, _HEIGHT, one_line(shown.title), Markup().join(shapes))


def scatter(shown: Scatter) -> Markup:
    """Draw each point on its interval. Widths are shares, so text keeps its size on a phone."""
    rates = _ticks([point.y for point in shown.points])
    y = _scale((rates[0], rates[-1]), (_PLOT_HEIGHT, 0))
    amounts, x, log = _amount_axis([point.x for point in shown.points])
    shapes = []
    for rate in rates:
        shapes.append(_shape("line", "grid", x1=0, x2="100%", y1=y(rate), y2=y(rate)))
        shapes.append(_shape("text", "tick end", f"{rate:.0%}", x=-8, y=y(rate) + 4))
    for amount in amounts:
        at, label = f"{x(amount):.1f}%", figures.significant(amount)
        shapes.append(_shape("line", "grid", x1=at, x2=at, y1=0, y2=_PLOT_HEIGHT))
        shapes.append(_shape("text", "tick", label, x=at, y=_PLOT_HEIGHT + 24))
    name = tr("{axis} (log scale)", axis=shown.x) if log else shown.x
    shapes.append(_shape("text", "tick", one_line(name), x="50%", y=_PLOT_HEIGHT + 44))
    for place, point in enumerate(shown.points):
        at, seen = f"{x(point.x):.1f}%", point.y
        if seen.value is None:
            continue
        hint = f"{point.name}: {figures.with_interval(seen)}, {figures.significant(point.x)}"
        parts = [_shape("title", "", one_line(hint))]
        if seen.low is not None and seen.high is not None:
            parts.append(_shape("line", "", x1=at, x2=at, y1=y(seen.low), y2=y(seen.high)))
        parts.append(_shape("circle", "", cx=at, cy=y(seen.value), r=9))
        parts.append(_shape("text", "", letter(place), x=at, y=y(seen.value) + 4))
        shapes.append(_shape("g", f"mark {point.tone}", Markup().join(parts)))
    return Markup('<svg class="chart" height="{}" role="img" aria-label="{}">{}</svg>').format(
        _PLOT_HEIGHT, one_line(shown.title), Markup().join(shapes)
    )


def letter(place: int) -> str:
    """A, B, ... Z, AA: a point's mark, since a number would be read as its rank."""
    return (letter(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)


def _amount_axis(amounts: Sequence[float]) -> tuple[list[float], Scale, bool]:
    """The ticks, each amount's place in percent of the width, and whether that is a log scale."""
    low, high = min(amounts), max(amounts) or 1
    if low > 0 and high > _WIDE_RANGE * low:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        place = _scale((first, last), (5, 95))
        powers = range(first, last + 1, math.ceil((last - first) / 4))
        return [10.0**power for power in powers], lambda v: place(math.log10(v)), True
    unit = 10.0 ** math.floor(math.log10(high / 4))
    step = next((unit * times for times in (1, 2, 5) if high <= 4 * unit * times), 10 * unit)
    ticks = [i * step for i in range(math.ceil(round(high / step, 6)) + 1)]
    return ticks, _scale((0, ticks[-1]), (5, 95)), False


def _ticks(estimates: Sequence[Estimate]) -> list[float]:
    ends = [v for e in estimates for v in (e.value, e.low, e.high) if v is not None] or [0, 1]
    low, high = min(ends), max(ends)
    step = next((s for s in (0.01, 0.02, 0.05, 0.1, 0.2) if high - low <= 5 * s), (high - low) / 4)
    last = max(math.ceil(round(high / step, 6)), 1)
    return [i * step for i in range(min(math.floor(low / step), last - 1), last + 1)]


def _axes(periods: Sequence[str], ticks: list[float], x: Scale, y: Scale) -> Iterator[Markup]:
    for tick in ticks:
        yield _shape("line", "grid", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y(tick), y2=y(tick))
        yield _shape("text", "tick end", f"{tick:.0%}", x=_LEFT - 8, y=y(tick) + 4)
    every = max(1, math.ceil(len(periods) / _AXIS_LABELS))
    for place in range(every // 2, len(periods), every):
        label = clip(one_line(periods[place]), 16)
        yield _shape("text", "tick", label, x=min(x(place), _WIDTH - 44), y=_HEIGHT - 8)


def _marks(shown: Chart, x: Scale) -> Iterator[Markup]:
    places, free = {period: i for i, period in enumerate(shown.periods)}, 0.0
    for number, (period, badge) in enumerate(shown.marks, 1):
        at = x(places[period])
        pin = at if abs(at - free) >= 20 and at > free else free + 20  # pins never overlap
        free = pin
        path = f"M{at:.1f} {_HEIGHT - _BOTTOM}V{_TOP}L{pin:.1f} 20"
        shapes = _shape("path", "", d=path) + _shape("circle", "", cx=pin, cy=11, r=9)
        yield _shape(
            "g", f"mark {badge.tone}", shapes + _shape("text", "", str(number), x=pin, y=15)
        )


def _series(
    periods: Sequence[str], series: Sequence[Estimate | None], x: Scale, y: Scale
) -> Iterator[Markup]:
    known = [(i, e, e.value) for i, e in enumerate(series) if e and e.value is not None]
    # A period without an estimate breaks the line.
    for _, unbroken in groupby(enumerate(known), lambda pair: pair[1][0] - pair[0]):
        run = [point for _, point in unbroken]
        upper = [(x(i), y(value if e.high is None else e.high)) for i, e, value in run]
        lower = [(x(i), y(value if e.low is None else e.low)) for i, e, value in run]
        yield _shape("polygon", "band" if run[1:] else "bar", points=_path(upper + lower[::-1]))
        yield _shape("polyline", "line", points=_path((x(i), y(value)) for i, _, value in run))
    for place, estimate, value in known if len(known) <= _MOST_DOTS else []:
        hint = _shape(
            "title", "", f"{one_line(periods[place])}: {figures.describe(Figure(estimate))}"
        )
        yield _shape("circle", "dot", hint, cx=x(place), cy=y(value), r=3)


def _scale(values: Span, pixels: Span) -> Scale:
    return lambda v: pixels[0] + (v - values[0]) / (values[1] - values[0]) * (pixels[1] - pixels[0])


def _path(points: Iterable[Span]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _shape(tag: str, kind: str, content: str = "", **given: float | str) -> Markup:
    values = {name: v if isinstance(v, str) else f"{v:.1f}" for name, v in given.items()}
    pairs = (
        Markup(' {}="{}"').format(*pair) for pair in ({"class": kind} | values).items() if pair[1]
    )
    return Markup("<{0}{1}>{2}</{0}>").format(tag, Markup().join(pairs), content)
