"""The entry `[privacy]` of `kijun.toml`."""

from typing import Literal

from pydantic import PositiveInt

from kijun.records.base import Strict


class PrivacyConfig(Strict):
    names: Literal["mask", "keep"] | None = None
    retention_days: PositiveInt = 90
