"""The limits that a judge, and a release under it, must meet: `[gate.NAME]`."""

import re
from collections.abc import Mapping
from typing import Literal, get_args

from pydantic import Field, NonNegativeInt, PositiveInt

from kijun.i18n import tr
from kijun.records.base import Share, Spelled, Strict
from kijun.records.criteria import fold
from kijun.records.outputs import Output

Axis = Literal["length", "format", "politeness", "confidence", "name"]
AXES: tuple[Axis, ...] = get_args(Axis)

Standard = Literal["limits", "person"]

PLACEBO = "placebo"  # the variant that changes nothing

# How each family of models goes by in the name of a system or a judge.
FAMILIES = {
    "ChatGPT": r"gpt|davinci|(^|[^a-z0-9])o[134]([^a-z0-9]|$)",
    "Claude": "claude|sonnet|haiku|opus",
    "Gemini": "gemini|gemma|bison",
    "Llama": "llama",
    "Qwen": "qwen",
    "Mistral": "mistral|mixtral",
    "DeepSeek": "deepseek",
    "Phi": r"(^|[^a-z])phi[-_ ]?[0-9]",
    "Command R": "command[-_ ]?[ra]",
}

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
_FLOORS = ("min_kappa", "min_pass_rate", "anchors")
_ACCEPTANCE = {"standard", "min_kappa", "max_false_accept", "max_false_reject", "max_missed"}
_ACCEPTANCE |= {"max_bias", "may_prefer", "recalibrate_days"}


class Lean(Strict):
    """What a probe found on one axis, as a lock keeps it."""

    shift: float  # in the share that passes
    low: float
    high: float
    n: int
    reach: float  # how far the variants went: doublings of the length, or marks added


def family_of(name: str) -> str | None:
    """The family of models that a system's or a judge's name points to, if any."""
    return next(
        (family for family, names in FAMILIES.items() if re.search(names, name, re.I)), None
    )


class Policy(Strict):
    standard: Standard = Field(
        "limits",
        description='What the judge is held to: the next three limits, or with "person" a second '
        "person's agreement with the same labels.",
    )
    min_kappa: float = Field(
        0.6,
        ge=-1,
        le=1,
        description="The least agreement with people, beyond chance, that the judge must show.",
    )
    max_false_accept: Share = Field(
        0.2, description="The largest share of people's failures that the judge may pass."
    )
    max_false_reject: Share = Field(
        0.2, description="The largest share of people's passes that the judge may fail."
    )
    max_drop: float = Field(
        0.05,
        gt=0,
        lt=1,
        description="The fall in people's pass rate that a release must rule out.",
    )
    min_pass_rate: float | None = Field(
        None,
        gt=0,
        lt=1,
        exclude_if=lambda value: value is None,  # so that earlier locks keep their digest
        description="The least pass rate, under this judge, that a release must show.",
    )
    max_flip: Share = Field(
        0.05, description="How often a repeat may disagree, on outputs where people agree."
    )
    max_bias: Share = Field(
        0.10, description="The largest effect that order, style or self-preference may have."
    )
    recalibrate_days: PositiveInt = Field(
        90, description="How many days after its lock the judge is due to be calibrated again."
    )
    high_risk: dict[str, tuple[Spelled, ...]] = Field(
        {}, description="Columns and values that mark cases where one new failure goes to a person."
    )
    max_missed: NonNegativeInt | None = Field(
        None, description="A cap on the count of people's failures that the judge may miss."
    )
    max_unanswered: Share = Field(
        0.05, description="The largest share of outputs that the judge may leave with no verdict."
    )
    may_prefer: tuple[Axis, ...] = Field(
        (), description="Style features that the criterion is really about, and so are no bias."
    )
    anchors: int = Field(
        200, ge=20, description="How many labelled outputs a lock draws as anchors."
    )

    def with_keys(self, keys: Mapping[str, object]) -> "Policy":
        """This policy, with these keys in place of its own."""
        return Policy.model_validate({**self.model_dump(), **keys})

    def accepting_as(self, other: "Policy") -> "Policy":
        """This policy, with `other`'s limits on accepting a judge."""
        return self.with_keys(other.model_dump(include=_ACCEPTANCE))

    def is_high_risk(self, output: Output) -> bool:
        return self.marks_high_risk(output.sliced(self.high_risk))

    def marks_high_risk(self, slices: Mapping[str, str | None]) -> bool:
        """Whether any of these values of slices is a high-risk one."""
        return any(
            fold(slices.get(name) or "") in map(fold, values)
            for name, values in self.high_risk.items()
        )

    def looser_than(self, other: "Policy") -> list[str]:
        """Each way in which this policy lets through what `other` would not."""
        now, was = dict(self), dict(other)
        raised = [
            key
            for key in _CEILINGS
            if was[key] is not None and (now[key] is None or now[key] > was[key])
        ]
        lowered = [key for key in _FLOORS if (now[key] or 0) < (was[key] or 0)]
        # Neither standard is always the stricter, so any change of it counts.
        changed = [] if self.standard == other.standard else ["standard"]
        narrowed = any(
            set(values) - set(self.high_risk.get(name, ()))
            for name, values in other.high_risk.items()
        )
        changes: list[str] = [
            tr("{key} went from {was} to {now}", key=key, was=was[key], now=now[key])
            for key in changed + raised + lowered
        ]
        changes += [
            tr("may_prefer gained {axis}", axis=axis)
            for axis in self.may_prefer
            if axis not in other.may_prefer
        ]
        return [*changes, tr("high_risk covers less")] if narrowed else changes
