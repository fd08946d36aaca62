"""The entries of `kijun.toml` for production traffic: `[monitor]`."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from kijun.records.base import Strict


class MonitorConfig(Strict):
    sample: float = Field(0.05, gt=0, le=1)
    max_sample: PositiveInt | None = None
    slices: tuple[str, ...] | None = None  # by default, those that have few values
    bridge: int = Field(1000, ge=50)  # earlier outputs that are scored again on an alarm
    queue_random: NonNegativeInt = 10  # outputs a period
    queue_flagged: NonNegativeInt = 20

    webhook: str | None = Field(None, pattern=r"^https?://\S+$")
    webhook_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")  # for a secret address
    notify: Literal["always", "alarms"] = "always"

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if self.webhook and self.webhook_env:
            raise ValueError("give webhook or webhook_env, not both")
        return self
