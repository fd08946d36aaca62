"""An estimate is a value, its 95% interval, and how many observations it rests on."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Estimate:
    """What cannot be computed is None, never NaN or 0."""

    value: float | None
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True, slots=True)
class Rate(Estimate):
    """`count` out of `n`."""

    count: int
