"""A check's entry in `kijun.toml`: `[checks.NAME]`."""

from typing import Literal

from kijun.records.base import Strict


class MaxLength(Strict):
    type: Literal["max_length"]
    chars: int
    alert: bool = False


CheckConfig = MaxLength
