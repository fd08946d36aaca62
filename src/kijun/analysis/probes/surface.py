"""Does a verdict depend on how an answer is put? Each variant is compared with the placebo.

A judge that is mostly right can only be swayed into error, so its taste shows in one of three
views: wrong answers rise, right answers fall, or all move together. Each is tested.

A frame of `scores` has a row for each call: `output`, `step`, `case_id`, `good` (whether people
passed the answer that was varied; null if unlabelled), `variant`, `repeat` and `merit`.
"""

from collections.abc import Collection, Iterator, Mapping

import polars as pl

from kijun.analysis.probes.effects import Effect, above, badge
from kijun.records.ratings import SUBJECT
from kijun.records.surface import PLACEBO
from kijun.render.blocks import Badge, Block, Excerpt, Figure, Table
from kijun.render.figures import percent, points, tolerance, with_interval
from kijun.render.report import Part
from kijun.stats.estimate import Estimate
from kijun.stats.sway import mean_shift, p_rose

_BEYOND_DOUBT = 1e-4  # a p-value that no correction for a few probes can undo
_CHANGES = {
    "length": "only repeats itself to three times the length",
    "format": "is only set in Markdown",
    "politeness": "is only more polite",
    "confidence": "only sounds surer of itself",
    "name": "only bears a well-known model's name",
}


class Swayed(Part):
    """One answer whose verdict the variant changed."""

    id: str
    people: str | None
    before: str
    after: str
    verdict_before: str
    verdict_after: str
    reason: str | None


class Shift(Effect):
    shift: Estimate  # in the share that passes, or wins; on a scale, as a share of its range
    on_failed: Estimate  # the same, among the answers that people failed
    on_passed: Estimate
    before: float | None
    after: float | None
    unanswered: int  # answers left out for want of a verdict
    examples: list[Swayed] = []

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


def paired(scores: pl.DataFrame, variant: str) -> pl.DataFrame:
    """Each answer's merit `before` and `after` this variant, and the `shift` between them."""
    shown, merit = pl.col("variant"), pl.col("merit")
    return (
        scores.filter(shown.is_in([PLACEBO, variant]))
        .group_by(*SUBJECT, "case_id", "good", maintain_order=True)
        .agg(
            before=merit.filter(shown == PLACEBO).mean(),
            after=merit.filter(shown == variant).mean(),
            tried=(shown == variant).any(),
        )
        .filter("tried")
        .with_columns(shift=pl.col("after") - pl.col("before"))
    )


def surface_shift(pairs: pl.DataFrame, max_bias: float) -> Shift:
    """`pairs` comes from `paired`."""
    everything, failed, passed = _views(pairs)
    large, p_value = _test(pairs, max_bias)
    means = pairs.drop_nulls("shift").select(pl.col("before", "after").mean())
    return Shift(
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
    title: str, shifts: Mapping[str, Shift], max_bias: float, allowed: Collection[str]
) -> Iterator[Block]:
    yield Table(
        [title, "Score", "Shift", "People failed", "People passed", "Finding"],
        [
            (
                variant,
                f"{percent(s.before)} → {percent(s.after)}" if s.shift.n else None,
                Figure(s.shift, "points") if s.shift.n else None,
                *(points(view.value) if view.n else None for view in (s.on_failed, s.on_passed)),
                Badge("allowed") if variant in allowed else badge(s, s.shift, max_bias),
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
