"""The entries of `kijun.toml` for production traffic: `[monitor]`."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from kijun.records.base import Strict


class MonitorConfig(Strict):
    sample: float = Field(0.05, gt=0, le=1, description="The share of a period's rows to judge.")
    max_sample: PositiveInt | None = Field(
        None, description="A cap on the number of rows judged in a period."
    )
    slices: tuple[str, ...] | None = Field(
        None,
        description="The slices within which rates are compared; by default those of few values.",
    )
    bridge: int = Field(
        1000, ge=50, description="How many earlier outputs are scored again on an alarm."
    )
    queue_random: NonNegativeInt = Field(
        10, description="How many outputs a period are queued at random for labelling."
    )
    queue_flagged: NonNegativeInt = Field(
        20,
        description="The most outputs queued in a period as failed, unsure or in a new slice.",
    )

    webhook: str | None = Field(
        None, pattern=r"^https?://\S+$", description="An address to post each period's numbers to."
    )
    webhook_env: str | None = Field(
        None,
        pattern=r"^[A-Z_][A-Z0-9_]*$",
        description="The environment variable that holds a secret address for the webhook.",
    )
    notify: Literal["always", "alarms"] = Field(
        "always",
        description="Whether the webhook hears of every period, or only of alarms and trends.",
    )

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if self.webhook and self.webhook_env:
            raise ValueError("give webhook or webhook_env, not both")
        return self
