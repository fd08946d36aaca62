"""All of one judge's probes for bias, decided together so that many tests raise no false alarm."""

from collections.abc import Iterator
from typing import Self

from kijun.analysis.probes.effects import LEVEL, AnyEffect, Effect
from kijun.analysis.probes.kinship import SelfPreference
from kijun.analysis.probes.order import Order
from kijun.analysis.probes.surface import Shift, surface_blocks
from kijun.records.policy import Policy
from kijun.records.surface import Lean
from kijun.render.blocks import Block, Text
from kijun.render.figures import count
from kijun.render.report import Part
from kijun.stats.estimate import Estimate
from kijun.stats.significance import holm


class Bias(Part):
    """A probe that does not apply to this judge is None or empty."""

    max_bias: float
    order: Order | None = None
    surface: dict[str, Shift] = {}
    own_pairs: dict[str, Shift] = {}
    self_preference: SelfPreference | None = None
    may_prefer: tuple[str, ...] = ()  # axes that are measured, and never held against it
    leans: dict[str, Lean] = {}

    @classmethod
    def under(cls, policy: Policy, **found: object) -> Self:
        """The effects `found`, each with its verdict after Holm's correction."""
        bias = cls(max_bias=policy.max_bias, may_prefer=policy.may_prefer, **found)
        tested = [effect.p_value for effect in bias._held() if effect.p_value is not None]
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
        """Without users' texts, so that it may be kept after they are purged."""
        groups = {"surface": self.surface, "own_pairs": self.own_pairs}
        return self.model_copy(
            update={
                group: {name: s.model_copy(update={"examples": []}) for name, s in shifts.items()}
                for group, shifts in groups.items()
            }
        )

    @property
    def biased(self) -> bool:
        return any(effect.biased for effect in self._held())

    def effects(self) -> dict[str, tuple[Effect, Estimate]]:
        """Each effect that counts against the judge, by name, with its size."""
        whole = {"order": self.order, "self-preference": self.self_preference}
        held = [(name, s) for name, s in self._shifts() if name not in self.may_prefer]
        return {name: (e, e.shift) for name, e in (*whole.items(), *held) if e}

    def reasons(self) -> list[str]:
        """One sentence for each bias that is shown."""
        whole = [
            e.reason(self.max_bias) for e in (self.order, self.self_preference) if e and e.biased
        ]
        return whole + [s.reason(name, self.max_bias) for name, s in self._shifts() if s.biased]

    def blocks(self) -> Iterator[Block]:
        if self.order:
            yield from self.order.blocks(self.max_bias)
        for title, shifts in (("Surface", self.surface), ("Your pairs", self.own_pairs)):
            yield from surface_blocks(title, shifts, self.max_bias, self.may_prefer)
        if missing := sum(shift.unanswered for _, shift in self._shifts()):
            yield Text(f"Left out for want of a verdict: {count(missing, 'variant')}.", "warn")
        if self.self_preference:
            yield from self.self_preference.blocks(self.max_bias)

    def _shifts(self) -> list[tuple[str, Shift]]:
        return [*self.surface.items(), *self.own_pairs.items()]

    def _held(self) -> list[Effect]:
        """The effects that count against the judge."""
        shifts = (shift for name, shift in self._shifts() if name not in self.may_prefer)
        return [effect for effect in (self.order, self.self_preference, *shifts) if effect]
