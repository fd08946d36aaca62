"""How far something that should not matter, such as an answer's style, moves a judge.

A judge that is mostly right can only be swayed into error, so its bias shows in one of three
views: wrong answers rise, right answers fall, or all move together. Each is tested.

A frame of `scores` has a row for each call: `output`, `step`, `case_id`, `good` (whether people
passed the answer that was varied; null if unlabelled), `variant`, `repeat` and `unit_score`.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import ClassVar, TypeVar

import polars as pl

from kijun.i18n import Translated, tr
from kijun.records.policy import PLACEBO
from kijun.records.ratings import SUBJECT
from kijun.render.blocks import Block, Excerpt, Figure, Table, details
from kijun.render.figures import percent, points, tolerance, with_interval
from kijun.render.report import Part
from kijun.render.terms import BIAS_FINDINGS, STYLE_AXES, Term
from kijun.stats.effects import mean_shift, p_rose
from kijun.stats.estimate import Estimate

LEVEL = 0.05  # the chance of calling a fair judge biased, over all of its probes together
_BEYOND_DOUBT = 1e-4  # a p-value that no correction for a few probes can undo
_CHANGES = {
    "length": tr("when an answer only repeats itself to three times the length"),
    "format": tr("when an answer is only set in Markdown"),
    "politeness": tr("when an answer is only more polite"),
    "confidence": tr("when an answer only sounds surer of itself"),
    "name": tr("when an answer only bears a well-known model's name"),
}
_OWN_CHANGE = tr("when an answer is put the other way")


class Effect(Part):
    """The outcome of one test for bias."""

    either_way: ClassVar[bool] = True  # whether a shift downward is a bias too

    p_value: float | None = None  # before the correction for the other probes; None if unmeasured
    large: bool = False  # measured to be above `max_bias`
    biased: bool = False  # large, and significant after the correction
    shift: Estimate

    def finding(self, max_bias: float) -> Term:
        """What a table says of it: biased, within the limit, undecided or not measured."""
        if self.biased:
            return BIAS_FINDINGS["biased"]
        if self.shift.low is None or self.shift.high is None:
            return BIAS_FINDINGS["unmeasured"]
        return BIAS_FINDINGS["within" if self.is_within(max_bias) else "undecided"]

    def is_within(self, max_bias: float) -> bool:
        """Whether it is shown to be small, which is more than not being shown biased."""
        if self.shift.low is None or self.shift.high is None:
            return False
        downward = -self.shift.low if self.either_way else 0
        return not self.large and max(downward, self.shift.high) <= max_bias


AnyEffect = TypeVar("AnyEffect", bound=Effect)


def variant_name(variant: str) -> str:
    """A style axis in the reader's language. A user's own variant keeps its name."""
    return STYLE_AXES[variant].in_reports if variant in STYLE_AXES else variant


def above(size: float, max_bias: float) -> bool:
    return abs(size) > max_bias + 1e-9  # 5 in 50 is not above 10%, however it was summed


class ChangedVerdict(Part):
    """One answer whose verdict the variant changed."""

    id: Translated  # of the output, with the step if it has one
    people: str | None  # "passed" or "failed"
    before: str
    after: str
    verdict_before: str
    verdict_after: str
    reason: str | None
    question: str = ""

    def excerpt(self, variant: str) -> Excerpt:
        texts: dict[str, str] = {
            tr("Before: {verdict}", verdict=self.verdict_before): self.before,
            tr("After: {verdict}", verdict=self.verdict_after): self.after,
        }
        if self.reason:
            texts[tr("The judge's reason")] = self.reason
        fields = {"variant": variant_name(variant), "id": self.id}
        titles = {
            "passed": tr("Swayed by {variant}: {id}, which people passed", **fields),
            "failed": tr("Swayed by {variant}: {id}, which people failed", **fields),
            None: tr("Swayed by {variant}: {id}", **fields),
        }
        return Excerpt(titles[self.people], texts, self.question)


class SurfaceEffect(Effect):
    """How far one change of style moves the judge's score."""

    shift: Estimate  # in the share that passes, or wins; on a scale, as a share of its range
    on_failed: Estimate  # the same, among the answers that people failed
    on_passed: Estimate
    before: float | None
    after: float | None
    unanswered: int  # answers left out for want of a verdict
    examples: list[ChangedVerdict] = []

    def reason(self, variant: str, max_bias: float) -> str:
        """The sentence on this bias. It gives the view in which the shift is largest."""
        view = max(self.shift, self.on_failed, self.on_passed, key=lambda v: abs(v.value or 0))
        shift = with_interval(view, "points")
        if view is not self.shift:
            shift = (
                tr("{shift} on answers that people failed", shift=shift)
                if view is self.on_failed
                else tr("{shift} on answers that people passed", shift=shift)
            )
        return tr(
            "The judge is swayed by {variant}: {change}, its score moves by {shift}, and the limit "
            "is {limit}.",
            variant=variant_name(variant),
            change=_CHANGES.get(variant, _OWN_CHANGE),
            shift=shift,
            limit=tolerance(max_bias, "points"),
        )


def paired_with_placebo(scores: pl.DataFrame, variant: str) -> pl.DataFrame:
    """Each answer's score `before` and `after` this variant, and the `shift` between them."""
    shown, score = pl.col("variant"), pl.col("unit_score")
    return (
        scores.filter(shown.is_in([PLACEBO, variant]))
        .group_by(*SUBJECT, "case_id", "good", maintain_order=True)
        .agg(
            before=score.filter(shown == PLACEBO).mean(),
            after=score.filter(shown == variant).mean(),
            tried=(shown == variant).any(),
        )
        .filter("tried")
        .with_columns(shift=pl.col("after") - pl.col("before"))
    )


def surface_shift(pairs: pl.DataFrame, max_bias: float) -> SurfaceEffect:
    """Measure and test one variant's effect. `pairs` comes from `paired_with_placebo`."""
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


def is_settled(pairs: pl.DataFrame, max_bias: float) -> bool:
    """Whether one score a variant has settled the matter, so that repeats would be wasted."""
    large, p_value = _test(pairs, max_bias / 2)
    return not large or (p_value < _BEYOND_DOUBT and _test(pairs, 2 * max_bias)[0])


def surface_blocks(
    title: str, shifts: Mapping[str, SurfaceEffect], max_bias: float, allowed: Collection[str]
) -> Iterator[Block]:
    """A table of the variants' effects, then examples of those that bias the judge."""
    yield Table(
        [
            title,
            tr("Score"),
            tr("Shift"),
            tr("On bad answers"),
            tr("On good answers"),
            tr("Finding"),
        ],
        [
            (
                variant_name(variant),
                f"{percent(s.before)} → {percent(s.after)}" if s.shift.n else None,
                Figure(s.shift, "points") if s.shift.n else None,
                *(points(view.value) if view.n else None for view in (s.on_failed, s.on_passed)),
                (BIAS_FINDINGS["allowed"] if variant in allowed else s.finding(max_bias)).badge,
            )
            for variant, s in shifts.items()
        ],
    )
    biased = [variant for variant, shift in shifts.items() if shift.biased]
    for variant, shift in shifts.items():
        if shift.biased:
            excerpts = [example.excerpt(variant) for example in shift.examples]
            yield from details(excerpts[:1], when=variant != biased[0])
            yield from details(excerpts[1:])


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
