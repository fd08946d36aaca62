"""What a judge can support: the tightest policy that it meets, and the drop that it then shows."""

import math
from collections.abc import Mapping
from typing import Self

from kijun.features.calibrate.analysis.acceptance import HIGH_RISK, Limit
from kijun.render.report import Part
from kijun.stats.estimate import Estimate
from kijun.stats.paired import margin_supported

# On public data, rewriting every answer changed 16% to 37% of a judge's verdicts.
REWRITE_DISCORDANCE = 0.2


class TightestPolicy(Part):
    """The tightest limits that the labels show a judge to meet."""

    policy: dict[str, float]  # keys of [gate.NAME]
    cases: int
    max_drop: float | None  # the least true drop that so many cases rule out, after a full rewrite

    @classmethod
    def of(
        cls, limits: Mapping[str, Limit], kappa: Estimate, sensitivity: float, cases: int
    ) -> Self | None:
        """None for a judge that is not shown to beat chance, which no policy should accept."""
        least = limits["min_kappa"]
        if least.observed is None or least.bound is None or (kappa.low or 0) <= 0:
            return None

        def figures(key: str, own: float | None) -> list[float]:
            risky = limits.get(HIGH_RISK + key)
            return [x for x in (own, risky.observed if risky else None) if x is not None]

        ceilings = {
            key: math.ceil(100 * max(figures(key, limits[key].bound))) / 100
            for key in ("max_false_accept", "max_false_reject")
            if key in limits
        }
        lowest = min(figures("min_kappa", least.observed if ceilings else least.bound))
        if sum(ceilings.values()) >= 1 or lowest <= 0:
            return None
        policy = {**ceilings, "min_kappa": math.floor(100 * lowest) / 100}
        if missed := limits.get("max_missed"):
            policy["max_missed"] = missed.observed or 0
        drop = margin_supported(REWRITE_DISCORDANCE, cases, sensitivity)
        return cls(policy=policy, cases=cases, max_drop=drop)
