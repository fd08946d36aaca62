"""A judge's entry in `kijun.toml`: `[judges.NAME]`."""

import re
from typing import Self

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveFloat, model_validator

from kijun.records.base import Strict, canonical
from kijun.records.secrets import hiding

PROVIDERS = ("openai", "anthropic", "azure")
ANTHROPIC_MAX_TOKENS = 4096  # Anthropic requires a limit, and thinking counts towards it

_KIJUNS_OWN = ("model", "messages", "system", "stream", "stream_options")
_KEY_IN_JSON = re.compile(
    r'"([\w-]*(api[_-]?key|secret|password)|authorization|((access|auth|api)_)?token)":'
    r"|\bsk-[\w-]{16}",
    re.IGNORECASE,
)


class Price(Strict):
    """For a million tokens, in any currency."""

    input: NonNegativeFloat
    output: NonNegativeFloat

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class Costs(Strict):
    """What each kind of decision costs, in any one unit."""

    false_accept: PositiveFloat = 1
    false_reject: PositiveFloat = 1
    review: PositiveFloat = 0.25


class JudgeConfig(Strict):
    criterion: str | None = None
    model: str | None = None
    call: str | None = None
    rubric: str | None = None
    examples: str | None = None
    sees: tuple[str, ...] | None = Field(None, min_length=1)
    params: dict[str, JsonValue] = {}
    structured: bool = True

    threshold: float | None = None
    review_band: tuple[float, float] | None = None  # scores from the first to below the second
    costs: Costs | None = None

    base_url: str | None = None
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")  # a name, never the key
    concurrency: int = Field(16, ge=1, le=4096)
    timeout: PositiveFloat = 120
    retries: int = Field(4, ge=0, le=20)
    price: Price | None = None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.model and self.call:
            raise ValueError("give model or call, not both")
        if not self.live and self.threshold is None and self.costs is None:
            raise ValueError('give model = "openai/NAME" or call = "module:function"')
        if self.model and (self.provider not in PROVIDERS or not self.model_name):
            raise ValueError(f"model must be PROVIDER/NAME, with one of {', '.join(PROVIDERS)}")
        if self.review_band and self.threshold is None:
            raise ValueError("review_band needs a threshold")
        return self

    @model_validator(mode="after")
    def _params_can_be_sent(self) -> Self:
        written = canonical(self.params).decode()
        if _KEY_IN_JSON.search(written) or hiding()(written) != written:
            raise ValueError(
                "params holds a key, and params are written to the store and the lock: keep the "
                "key in the environment"
            )
        if not self.model:
            return self
        if own := [name for name in _KIJUNS_OWN if name in self.params]:
            raise ValueError(f"params may not set {own[0]}, which Kijun decides")
        if self.params.get("n", 1) != 1:
            raise ValueError("params may not set n: ask for repeats with --repeats")
        output_config = self.params.get("output_config", {})
        if not isinstance(output_config, dict):
            raise ValueError("params.output_config must be a table")
        if self.structured and ("response_format" in self.params or "format" in output_config):
            raise ValueError("params sets the reply's format, which needs structured = false")
        return self

    @property
    def sent_params(self) -> dict[str, JsonValue]:
        if self.provider == "anthropic":
            return {"max_tokens": ANTHROPIC_MAX_TOKENS, **self.params}
        return self.params

    @property
    def live(self) -> bool:
        """False for an entry that only says how to read a recorded judge's scores."""
        return bool(self.model or self.call)

    @property
    def provider(self) -> str:
        return (self.model or "").partition("/")[0]

    @property
    def model_name(self) -> str:
        return (self.model or "").partition("/")[2]
