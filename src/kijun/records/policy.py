"""The tolerances that a judge, and a release under it, must meet: `[gate.NAME]`."""

from collections.abc import Mapping

from pydantic import Field, NonNegativeInt, PositiveInt

from kijun.records.base import Share, Strict
from kijun.records.criteria import fold
from kijun.records.surface import Axis

_CEILINGS = (
    "max_false_accept",
    "max_false_reject",
    "max_drop",
    "max_flip",
    "max_bias",
    "max_missed",
    "max_unanswered",
    "recalibrate_days",
)
_FLOORS = ("min_kappa", "anchors")


class Policy(Strict):
    min_kappa: float = Field(0.6, ge=-1, le=1)
    max_false_accept: Share = 0.2
    max_false_reject: Share = 0.2
    max_drop: float = Field(0.05, gt=0, lt=1)
    max_flip: Share = 0.05
    max_bias: Share = 0.10
    recalibrate_days: PositiveInt = 90
    high_risk: dict[str, tuple[str, ...]] = {}
    max_missed: NonNegativeInt | None = None
    max_unanswered: Share = 0.05
    may_prefer: tuple[Axis, ...] = ()  # surface features that the criterion is really about
    anchors: int = Field(200, ge=20)  # how many labelled outputs a lock draws

    def is_high_risk(self, slices: Mapping[str, str | None]) -> bool:
        return any(
            fold(slices.get(name) or "") in map(fold, values)
            for name, values in self.high_risk.items()
        )

    def looser_than(self, other: "Policy") -> list[str]:
        """Each way in which this policy lets through what `other` would not."""
        now, was = self.model_dump(), other.model_dump()
        raised = [
            key
            for key in _CEILINGS
            if was[key] is not None and (now[key] is None or now[key] > was[key])
        ]
        lowered = [key for key in _FLOORS if now[key] < was[key]]
        narrowed = any(
            set(values) - set(self.high_risk.get(name, ()))
            for name, values in other.high_risk.items()
        )
        changes = [f"{key} went from {was[key]} to {now[key]}" for key in raised + lowered]
        changes += [f"may_prefer gained {a}" for a in self.may_prefer if a not in other.may_prefer]
        return changes + ["high_risk covers less"] * narrowed
