"""A judge's entry in `kijun.toml`, `[judges.NAME]`, which must hold no key."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from kijun.i18n import tr
from kijun.records.base import Strict, canonical

UNNAMED_MODEL = "PINNED-MODEL"  # what `init` writes, for the user to replace
HIDDEN = "[hidden]"
AUTO_CEILING = 256  # calls at once, under `concurrency = "auto"`

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET)$")
_SHORTEST = 8  # below this it is a local server's placeholder, and may well be an ordinary word

_KIJUNS_OWN = ("model", "messages", "system", "input", "instructions", "stream", "stream_options")
_FORMAT_FIELDS = {"output_config": "format", "text": "format", "outputConfig": "textFormat"}
_KEY_IN_JSON = re.compile(
    r'"([\w-]*(api[_-]?key|secret|password)|authorization|((access|auth|api)_)?token)":'
    r"|\bsk-[\w-]{16}",
    re.IGNORECASE,
)


def hiding(*more: str) -> Callable[[str], str]:
    """A function that takes the environment's secrets, and `more`, out of a text."""
    held = [value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    secrets = {secret for secret in (*held, *more) if len(secret) >= _SHORTEST}
    spellings = secrets | {secret.replace("/", r"\/") for secret in secrets}  # as JSON may have it
    longest_first = sorted(spellings, key=len, reverse=True)

    def hide(text: str) -> str:
        for secret in longest_first:
            text = text.replace(secret, HIDDEN)
        return text

    return hide


class Price(Strict):
    input: NonNegativeFloat = Field(description="The price of a million input tokens.")
    output: NonNegativeFloat = Field(description="The price of a million output tokens.")

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class Costs(Strict):
    false_accept: PositiveFloat = Field(
        1, description="The cost of passing an output that people fail."
    )
    false_reject: PositiveFloat = Field(
        1, description="The cost of failing an output that people pass."
    )
    review: PositiveFloat = Field(0.25, description="The cost of sending an output to a person.")


class JudgeConfig(Strict):
    criterion: str | None = Field(
        None, description="The criterion that it answers; by default, the one of the same name."
    )
    model: str | None = Field(
        None,
        description="`PROVIDER/NAME`, with openai, anthropic, azure, foundry, bedrock or vertex.",
    )
    call: str | None = Field(
        None, description="A Python function to ask in place of a model, as `module:function`."
    )
    panel: tuple[str, ...] | None = Field(
        None, description="The names of three, five or more judges whose majority is its verdict."
    )
    reads: tuple[str, ...] | None = Field(
        None,
        description="The files that the function reads; by default, those that its code names.",
    )
    rubric: str | None = Field(
        None, description="The path of a plain text file that tells the model how to decide."
    )
    examples: str | None = Field(
        None,
        description="The path of a table of worked cases: the columns that it sees, and `label`.",
    )
    sees: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="The columns shown to it; by default history, input, context and output.",
    )
    params: dict[str, JsonValue] = Field(
        {}, description="The model's parameters or the function's arguments, passed as they are."
    )
    structured: bool = Field(
        True, description="Whether the server is asked to enforce the reply's JSON Schema."
    )

    threshold: float | None = Field(
        None, description="For a judge that gives scores, the lowest score that passes."
    )
    review_band: tuple[float, float] | None = Field(
        None, description="Scores from the first number to below the second count as `review`."
    )
    costs: Costs | None = Field(
        None,
        description="What each decision costs, in any one unit, for finding where to cut scores.",
    )

    base_url: str | None = Field(
        None, description="The address of another server that speaks the provider's protocol."
    )
    api_key_env: str | None = Field(
        None,
        pattern=r"^[A-Z_][A-Z0-9_]*$",
        description="The variable that holds the key; without it, another server is sent none.",
    )
    concurrency: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = Field(
        16,
        description="How many calls run at once, or `auto` to find what a model's server allows; "
        "for a plain function, one unless this is set.",
    )
    timeout: PositiveFloat = Field(
        120,
        description="Seconds for one attempt; a plain function has no limit unless this is set.",
    )
    retries: int = Field(4, ge=0, le=20, description="Further attempts after a transient failure.")
    price: Price | None = Field(
        None,
        description="What tokens cost, in any currency, so that reports can show what was spent.",
    )

    @field_validator("concurrency", mode="wrap")
    @classmethod
    def _number_or_auto(cls, value: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(value)
        except ValueError:  # one message, where pydantic gives one for each type
            raise ValueError(tr('give a whole number from 1 to 4096, or "auto"')) from None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.panel is not None:
            members, own = len(self.panel), {"panel", "criterion", "concurrency"}
            if members < 3 or members % 2 == 0 or len(set(self.panel)) < members:
                raise ValueError(
                    tr("panel needs an odd number of different judges, at least three")
                )
            if others := sorted(self.model_fields_set - own):
                raise ValueError(tr("a panel takes no {key}: set it on a member", key=others[0]))
        if self.model and self.call:
            raise ValueError(tr("give model or call, not both"))
        if not self.live and self.threshold is None and self.costs is None:
            raise ValueError(tr('give model = "openai/NAME" or call = "module:function"'))
        if self.model and not (self.provider and self.model_name):
            raise ValueError(tr("model must be PROVIDER/NAME, such as openai/NAME"))
        if self.call and self.concurrency == "auto":
            raise ValueError(tr('concurrency = "auto" is for a model: give a function a number'))
        if self.review_band and self.threshold is None:
            raise ValueError(tr("review_band needs a threshold"))
        return self

    @model_validator(mode="after")
    def _params_can_be_sent(self) -> Self:
        written = canonical(self.params).decode()
        if _KEY_IN_JSON.search(written) or hiding()(written) != written:
            raise ValueError(
                tr(
                    "params holds a key, and params are written to the store and the lock: keep "
                    "the key in the environment"
                )
            )
        if not self.model:
            return self
        if own := [name for name in _KIJUNS_OWN if name in self.params]:
            raise ValueError(tr("params may not set {key}, which Kijun decides", key=own[0]))
        if self.params.get("n", 1) != 1:
            raise ValueError(tr("params may not set n: ask for repeats with --repeats"))
        sets_format = "response_format" in self.params
        for name, field in _FORMAT_FIELDS.items():
            table = self.params.get(name, {})
            if not isinstance(table, dict):
                raise ValueError(tr("params.{key} must be a table", key=name))
            sets_format |= field in table
        if self.structured and sets_format:
            raise ValueError(tr("params sets the reply's format, which needs structured = false"))
        return self

    @property
    def live(self) -> bool:
        """False for an entry that only says how to read a recorded judge's scores."""
        return bool(self.model or self.call or self.panel)

    @property
    def most_at_once(self) -> int:
        return AUTO_CEILING if self.concurrency == "auto" else self.concurrency

    @property
    def provider(self) -> str:
        return (self.model or "").partition("/")[0]

    @property
    def model_name(self) -> str:
        return (self.model or "").partition("/")[2]
