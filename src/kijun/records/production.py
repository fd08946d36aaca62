"""The entries of `kijun.toml` for production traffic: `[monitor]`."""

from pydantic import Field

from kijun.records.base import Strict


class MonitorConfig(Strict):
    sample: float = Field(0.05, gt=0, le=1)
