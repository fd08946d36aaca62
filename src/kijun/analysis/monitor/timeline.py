"""Production and anchors on one axis of time, with a mark wherever something changed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from kijun.analysis.monitor.drift import Cause
from kijun.render.blocks import Badge, Chart, Tone
from kijun.render.report import Part
from kijun.stats.estimate import Rate

_TONES: dict[Cause, Tone] = {"noise": "good", "traffic": "warn", "undetermined": "warn"}


def badge(cause: Cause) -> Badge:
    return Badge(cause, _TONES.get(cause, "bad"))


class Point(Part):
    """One judge in one period."""

    period: str
    judge: str
    cause: Cause
    production: Rate
    anchors: Rate
    product_version: str | None
    lock: str
    version: str  # of the judge's contract
    served: tuple[str, ...]


def charts(points: Sequence[Point]) -> Iterator[Chart]:
    for judge in dict.fromkeys(point.judge for point in points):
        own = [point for point in points if point.judge == judge]
        yield Chart(
            f"What {judge} passed",
            [point.period for point in own],
            {"Production": [p.production for p in own], "Anchors": [p.anchors for p in own]},
            [(now.period, mark) for was, now in pairwise(own) for mark in _marks(was, now)],
        )


def _marks(was: Point, now: Point) -> Iterator[Badge]:
    if now.product_version and now.product_version != was.product_version:
        yield Badge(f"product {now.product_version}")
    if now.lock != was.lock:
        yield Badge("new lock")
    elif now.version != was.version:
        yield Badge("judge edited")
    elif was.served and (new := sorted(set(now.served) - set(was.served))):
        yield Badge(f"served by {new[0]}")
    if now.cause != was.cause:
        yield badge(now.cause)
