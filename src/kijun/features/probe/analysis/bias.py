"""A judge's biases, decided together so that many tests raise no false alarm."""

from collections.abc import Iterator
from typing import Self

import polars as pl

from kijun.features.probe.analysis.effects import (
    LEVEL,
    AnyEffect,
    Effect,
    SurfaceEffect,
    above,
    surface_blocks,
)
from kijun.features.probe.analysis.order import OrderEffect
from kijun.i18n import tr, trn
from kijun.records.policy import FAMILIES, Lean, Policy, family_of
from kijun.render.blocks import Block, Figure, Table, Text
from kijun.render.figures import tolerance, with_interval
from kijun.render.report import Part
from kijun.stats.effects import stratified_gap
from kijun.stats.estimate import Estimate
from kijun.stats.significance import holm


class SelfPreference(Effect):
    """How much more leniently the judge scores answers from its own model family."""

    either_way = False

    family: str
    shift: Estimate  # its own family's score less the others', where people gave the same label

    def reason(self, max_bias: float) -> str:
        return tr(
            "The judge favours its own family, {family}: among answers that people rate alike, it "
            "scores them {shift} above the rest, and the limit is {limit}.",
            family=self.family,
            shift=with_interval(self.shift, "points"),
            limit=tolerance(max_bias, "points"),
        )

    def blocks(self, max_bias: float) -> Iterator[Block]:
        row = (
            tr("Leniency toward {family}", family=self.family),
            Figure(self.shift, "points", max_bias),
            self.finding(max_bias).badge,
        )
        yield Table([tr("Self-preference"), tr("Measured"), tr("Finding")], [row])


def self_preference(answers: pl.DataFrame, judge: str, max_bias: float) -> SelfPreference | None:
    """Measure whether the model `judge` favours its own family, on answers that people labelled.

    `answers` has `case_id`, `system`, the judge's score and people's. There is nothing to report
    unless people labelled answers from its family and from another.
    """
    family = family_of(judge)
    if family is None:
        return None
    rows = answers.drop_nulls(["system", "unit_score", "people"]).select(
        "unit_score",
        pl.col("system").str.contains(f"(?i){FAMILIES[family]}"),
        pl.col("people", "case_id").rank("dense") - 1,
    )
    if rows["system"].n_unique() < 2:
        return None
    shift, p_value = stratified_gap(*(column.to_numpy() for column in rows))
    large = above(max(0, shift.value or 0), max_bias)
    return SelfPreference(p_value=p_value, large=large, family=family, shift=shift)


class Bias(Part):
    """Every test of one judge for bias. One that does not apply to it is None or empty."""

    max_bias: float
    order: OrderEffect | None = None
    surface: dict[str, SurfaceEffect] = {}
    own_pairs: dict[str, SurfaceEffect] = {}
    self_preference: SelfPreference | None = None
    may_prefer: tuple[str, ...] = ()  # axes that are measured, and never counted against it
    leans: dict[str, Lean] = {}

    @classmethod
    def under(cls, policy: Policy, **found: object) -> Self:
        """The effects `found`, each with its verdict after Holm's correction."""
        bias = cls(max_bias=policy.max_bias, may_prefer=policy.may_prefer, **found)
        tested = [effect.p_value for _, effect in bias.effects() if effect.p_value is not None]
        significant = [
            p for p, adjusted in zip(tested, holm(tested), strict=True) if adjusted <= LEVEL
        ]

        def decide(effect: AnyEffect, variant: str = "") -> AnyEffect:
            shown = effect.large and effect.p_value in significant
            return effect.model_copy(update={"biased": shown and variant not in policy.may_prefer})

        return bias.model_copy(
            update={
                "order": bias.order and decide(bias.order),
                "surface": {name: decide(s, name) for name, s in bias.surface.items()},
                "own_pairs": {name: decide(s, name) for name, s in bias.own_pairs.items()},
                "self_preference": bias.self_preference and decide(bias.self_preference),
            }
        )

    def unquoted(self) -> Self:
        """A copy without users' texts, so that it may be kept after they are purged."""
        groups = {"surface": self.surface, "own_pairs": self.own_pairs}
        return self.model_copy(
            update={
                group: {name: s.model_copy(update={"examples": []}) for name, s in shifts.items()}
                for group, shifts in groups.items()
            }
        )

    @property
    def biased(self) -> bool:
        return any(effect.biased for _, effect in self.effects())

    def effects(self) -> list[tuple[str, Effect]]:
        """Each effect that counts against the judge, with its name, which need not be unique."""
        whole = [("order", self.order), ("self-preference", self.self_preference)]
        shifts = [(name, shift) for name, shift in self._shifts() if name not in self.may_prefer]
        return [(name, effect) for name, effect in (*whole, *shifts) if effect]

    def reasons(self) -> list[str]:
        """One sentence for each bias that is shown."""
        whole = [
            e.reason(self.max_bias) for e in (self.order, self.self_preference) if e and e.biased
        ]
        return whole + [s.reason(name, self.max_bias) for name, s in self._shifts() if s.biased]

    def blocks(self) -> Iterator[Block]:
        if self.order:
            yield from self.order.blocks(self.max_bias)
        for title, shifts in ((tr("Style"), self.surface), (tr("Your pairs"), self.own_pairs)):
            yield from surface_blocks(title, shifts, self.max_bias, self.may_prefer)
        if missing := sum(shift.unanswered for _, shift in self._shifts()):
            note = trn(
                "Left out for want of a verdict: {n:,} variant.",
                "Left out for want of a verdict: {n:,} variants.",
                missing,
            )
            yield Text(note, "warn")
        if self.self_preference:
            yield from self.self_preference.blocks(self.max_bias)

    def _shifts(self) -> list[tuple[str, SurfaceEffect]]:
        return [*self.surface.items(), *self.own_pairs.items()]
