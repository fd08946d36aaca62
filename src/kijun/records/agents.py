"""The entries of `kijun.toml` for agents: `[agents]`, checks on calls, and `[systems.NAME]`."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, model_validator

from kijun.i18n import tr
from kijun.records.base import Share, Spelled, Strict
from kijun.records.findings import CheckEntry

REPEATS, EXPECTED = "repeats", "expected_calls"  # two ways to tell that a call was unnecessary


class AgentsConfig(Strict):
    tools: str | None = Field(
        None,
        description="The path of a JSON file that defines the tools, as the model is given them.",
    )
    read_only: tuple[str, ...] | None = Field(
        None, description="Tools that only read, or patterns like `get_*`; all others change state."
    )
    state_changing: tuple[str, ...] | None = Field(
        None, description="Tools that change state, or patterns; given alone, all others only read."
    )
    ignore_tools: tuple[str, ...] = Field(
        (), description="Tools, or patterns, that are left out of counts, paths and matching."
    )
    ignore_arguments: tuple[str, ...] = Field(
        (), description="Arguments that never make two calls differ, as `NAME` or `TOOL.NAME`."
    )
    unnecessary: str = Field(
        REPEATS,
        description="What shows a call unnecessary: `repeats`, `expected_calls` or a step judge.",
    )
    erratic: Share = Field(
        0.5,
        description="The variation between trials from which a case that passes is called lucky.",
    )


class _OnCalls(CheckEntry):
    @property
    def needs(self) -> tuple[str, ...]:
        return ("messages",)


class ToolCalled(_OnCalls):
    type: Literal["tool_called"] = Field(description="The agent must call a tool.")
    tool: str = Field(description="The tool's name, or a pattern such as `get_*`.")


class ForbiddenTools(_OnCalls):
    type: Literal["forbidden_tools"] = Field(description="The agent must call none of these tools.")
    tools: tuple[str, ...] = Field(
        min_length=1, description="The tools' names, or patterns such as `delete_*`."
    )


class ExpectedCalls(_OnCalls):
    type: Literal["expected_calls"] = Field(
        description="The agent's calls must match the column `expected_calls`."
    )
    match: Literal["exact", "in_order", "any_order", "state_changing"] = Field(
        "in_order", description="Whether order matters, and which other calls are allowed."
    )

    @property
    def needs(self) -> tuple[str, ...]:
        return ("messages", EXPECTED)


class ValidArguments(_OnCalls):
    type: Literal["valid_arguments"] = Field(
        description="Every call's arguments must be a JSON object that fits its tool's definition."
    )


class CallBudget(_OnCalls):
    type: Literal[
        "max_steps", "max_tool_calls", "max_unnecessary_calls", "max_argument_retries"
    ] = Field(description="The agent must keep within a count.")
    count: NonNegativeInt = Field(description="The most that one output may have.")


class MaxVariation(_OnCalls):
    type: Literal["max_variation"] = Field(
        description="The trials of one case must make much the same calls, or all of them fail."
    )
    limit: Share = Field(
        description="The most variation, from 0 (the same calls) to 1 (none in common)."
    )

    @property
    def needs(self) -> tuple[str, ...]:
        return ("messages", "trial")


CallCheck = ToolCalled | ForbiddenTools | ExpectedCalls | ValidArguments | CallBudget | MaxVariation


class SystemConfig(Strict):
    """The system under test: a Python function, a command, or an HTTP endpoint."""

    call: str | None = Field(None, description="A Python function to call, as `module:function`.")
    command: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="A program and its arguments; it reads a case as JSON, and prints its reply.",
    )
    url: str | None = Field(
        None, description="An HTTP endpoint to which each case is posted as JSON."
    )

    version: Spelled | None = Field(None, description="The product version to store with its runs.")
    sees: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="The columns sent; by default input and context, or a function's parameters.",
    )
    params: dict[str, JsonValue] = Field(
        {}, description="Values sent with every case and stored with the run, so never a secret."
    )

    api_key_env: str | None = Field(
        None, description="The environment variable that holds the endpoint's bearer token."
    )
    headers_env: dict[str, str] = Field(
        {}, description="Other headers, each with the environment variable that holds its value."
    )
    concurrency: int = Field(
        1,
        ge=1,
        le=4096,
        description="How many calls run at once; a system with state may not be safe in parallel.",
    )
    timeout: PositiveFloat = Field(300, description="Seconds for one output, retries included.")
    retries: int = Field(
        4, ge=0, le=20, description="Further attempts where an endpoint answers 429 or 503."
    )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if sum(map(bool, (self.call, self.command, self.url))) != 1:
            raise ValueError(tr('give one of call = "module:function", command = [...] and url'))
        if (self.api_key_env or self.headers_env) and not self.url:
            raise ValueError(tr("api_key_env and headers_env need a url"))
        if self.url:
            address = urlsplit(self.url)
            if address.scheme not in ("http", "https") or not address.hostname:
                raise ValueError(tr("url must start with http:// or https:// and name a host"))
            if "@" in address.netloc:
                raise ValueError(tr("url must hold no password: use api_key_env or headers_env"))
        return self
