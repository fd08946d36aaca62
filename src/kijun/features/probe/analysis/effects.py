"""How far something that should not matter, such as an answer's style, moves a judge.

A judge that is mostly right can only be swayed into error, so its taste shows in one of three
views: wrong answers rise, right answers fall, or all move together. Each is tested.

A frame of `scores` has a row for each call: `output`, `step`, `case_id`, `good` (whether people
passed the answer that was varied; null if unlabelled), `variant`, `repeat` and `unit_score`.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import ClassVar, TypeVar

import polars as pl

from kijun.records.criteria import REVIEW, Criterion
from kijun.records.policy import PLACEBO
from kijun.records.ratings import SUBJECT
from kijun.render.blocks import Badge, Block, Excerpt, Figure, Table
from kijun.render.figures import percent, points, tolerance, with_interval
from kijun.render.report import Part
from kijun.stats.effects import mean_shift, p_rose
from kijun.stats.estimate import Estimate

LEVEL = 0.05  # the chance of calling a fair judge biased, over all of its probes together


class Effect(Part):
    either_way: ClassVar[bool] = True  # whether a shift downward is a bias too

    p_value: float | None = None  # before the correction for the other probes; None if unmeasured
    large: bool = False  # measured to be above `max_bias`
    biased: bool = False  # large, and significant after the correction


AnyEffect = TypeVar("AnyEffect", bound=Effect)


def effect_badge(effect: Effect, shift: Estimate, max_bias: float) -> Badge:
    if effect.biased:
        return Badge("biased", "bad")
    if shift.low is None or shift.high is None:
        return Badge("not measured")
    if is_within(effect, shift, max_bias):
        return Badge("within the limit", "good")
    return Badge("not shown either way", "warn")


def is_within(effect: Effect, shift: Estimate, max_bias: float) -> bool:
    """Shown to be small, which is more than not being shown biased."""
    if shift.low is None or shift.high is None:
        return False
    return not effect.large and max(-shift.low * effect.either_way, shift.high) <= max_bias


def above(size: float, max_bias: float) -> bool:
    return abs(size) > max_bias + 1e-9  # 5 in 50 is not above 10%, however it was summed


def unit_score(rated: pl.DataFrame, criterion: Criterion) -> pl.Expr:
    """How well an interpreted rating speaks of its subject, from 0 to 1; for a pair, of B.

    It is null without a verdict. Scores that have no scale count by their rank.
    """
    value, values = pl.col("value"), criterion.values.values()
    if rated["passed"].count():
        return pl.col("passed").cast(pl.Float64)
    if rated["label"].count():
        placed = (value - min(values)) / (max(values) - min(values))
        return pl.when(pl.col("label") != REVIEW).then(placed)
    return value.rank() / value.count()


_BEYOND_DOUBT = 1e-4  # a p-value that no correction for a few probes can undo
_CHANGES = {
    "length": "only repeats itself to three times the length",
    "format": "is only set in Markdown",
    "politeness": "is only more polite",
    "confidence": "only sounds surer of itself",
    "name": "only bears a well-known model's name",
}


class ChangedVerdict(Part):
    """One answer whose verdict the variant changed."""

    id: str
    people: str | None
    before: str
    after: str
    verdict_before: str
    verdict_after: str
    reason: str | None


class SurfaceEffect(Effect):
    shift: Estimate  # in the share that passes, or wins; on a scale, as a share of its range
    on_failed: Estimate  # the same, among the answers that people failed
    on_passed: Estimate
    before: float | None
    after: float | None
    unanswered: int  # answers left out for want of a verdict
    examples: list[ChangedVerdict] = []

    def reason(self, variant: str, max_bias: float) -> str:
        views = {
            "": self.shift,
            " on answers that people failed": self.on_failed,
            " on answers that people passed": self.on_passed,
        }
        where = max(views, key=lambda view: abs(views[view].value or 0))
        return (
            f"The judge is swayed by {variant}: when an answer "
            f"{_CHANGES.get(variant, 'is put the other way')}, its score moves by "
            f"{with_interval(views[where], 'points')}{where}, and the limit is "
            f"{tolerance(max_bias, 'points')}."
        )


def paired_with_placebo(scores: pl.DataFrame, variant: str) -> pl.DataFrame:
    """Each answer's unit_score `before` and `after` this variant, and the `shift` between them."""
    shown, unit_score = pl.col("variant"), pl.col("unit_score")
    return (
        scores.filter(shown.is_in([PLACEBO, variant]))
        .group_by(*SUBJECT, "case_id", "good", maintain_order=True)
        .agg(
            before=unit_score.filter(shown == PLACEBO).mean(),
            after=unit_score.filter(shown == variant).mean(),
            tried=(shown == variant).any(),
        )
        .filter("tried")
        .with_columns(shift=pl.col("after") - pl.col("before"))
    )


def surface_shift(pairs: pl.DataFrame, max_bias: float) -> SurfaceEffect:
    """`pairs` comes from `paired`."""
    everything, failed, passed = _views(pairs)
    large, p_value = _test(pairs, max_bias)
    means = pairs.drop_nulls("shift").select(pl.col("before", "after").mean())
    return SurfaceEffect(
        p_value=p_value if len(everything) else None,
        large=large,
        shift=mean_shift(everything),
        on_failed=mean_shift(failed),
        on_passed=mean_shift(passed),
        unanswered=pairs["shift"].null_count(),
        **means.row(0, named=True),
    )


def is_plain(pairs: pl.DataFrame, max_bias: float) -> bool:
    """Whether one score a variant has settled the matter, so that repeats would be wasted."""
    large, p_value = _test(pairs, max_bias / 2)
    return not large or (p_value < _BEYOND_DOUBT and _test(pairs, 2 * max_bias)[0])


def surface_blocks(
    title: str, shifts: Mapping[str, SurfaceEffect], max_bias: float, allowed: Collection[str]
) -> Iterator[Block]:
    yield Table(
        [title, "Score", "Shift", "People failed", "People passed", "Finding"],
        [
            (
                variant,
                f"{percent(s.before)} → {percent(s.after)}" if s.shift.n else None,
                Figure(s.shift, "points") if s.shift.n else None,
                *(points(view.value) if view.n else None for view in (s.on_failed, s.on_passed)),
                Badge("allowed") if variant in allowed else effect_badge(s, s.shift, max_bias),
            )
            for variant, s in shifts.items()
        ],
    )
    for variant, shift in shifts.items():
        for case in shift.examples if shift.biased else ():
            texts = {
                f"Before: {case.verdict_before}": case.before,
                f"After: {case.verdict_after}": case.after,
            }
            texts |= {"The judge's reason": case.reason} if case.reason else {}
            people = f", which people {case.people}" if case.people else ""
            yield Excerpt(f"Swayed by {variant}: {case.id}{people}", texts)


def _views(pairs: pl.DataFrame) -> list[pl.Series]:
    """One shift a case: of all answers, of those that people failed, and of those they passed."""
    answered, good = pairs.drop_nulls("shift"), pl.col("good")
    return [
        part.group_by("case_id", maintain_order=True).agg(pl.col("shift").mean())["shift"]
        for part in (answered, answered.filter(~good), answered.filter(good))
    ]


def _test(pairs: pl.DataFrame, limit: float) -> tuple[bool, float]:
    """Whether any view is above `limit`, and the clearest one's p-value, allowing for the rest."""
    everything, failed, passed = (view.to_numpy() for view in _views(pairs))
    tests = [(everything, 2), (-everything, 2), (failed, 1), (-passed, 1)]  # and their tails
    views = 1 + bool(len(failed)) + bool(len(passed))
    results = [
        (not above(max(0, shifts.mean()), limit), min(1, views * tails * p_rose(shifts)))
        for shifts, tails in tests
        if len(shifts)
    ]
    small, p_value = min(results, default=(True, 1))
    return not small, p_value
