"""The entries of `kijun.toml` for agents: `[agents]`, checks on calls, and `[systems.NAME]`."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, model_validator

from kijun.records.base import Share, Strict
from kijun.records.findings import CheckEntry

REPEATS, EXPECTED = "repeats", "expected_calls"  # two ways to tell that a call was unnecessary


class AgentsConfig(Strict):
    """Lists of tools take patterns such as `get_*`."""

    tools: str | None = None  # a JSON file of the tools' definitions, as the model is given them
    read_only: tuple[str, ...] | None = None
    state_changing: tuple[str, ...] | None = None
    ignore_tools: tuple[str, ...] = ()
    ignore_arguments: tuple[str, ...] = ()  # NAME for every tool, or TOOL.NAME
    unnecessary: str = REPEATS  # or EXPECTED, or the name of a step judge
    erratic: Share = 0.5  # the variation from which a case that passes is called lucky


class _OnCalls(CheckEntry):
    @property
    def needs(self) -> tuple[str, ...]:
        return ("messages",)


class ToolCalled(_OnCalls):
    type: Literal["tool_called"]
    tool: str


class ForbiddenTools(_OnCalls):
    type: Literal["forbidden_tools"]
    tools: tuple[str, ...] = Field(min_length=1)


class ExpectedCalls(_OnCalls):
    type: Literal["expected_calls"]
    match: Literal["exact", "in_order", "any_order", "state_changing"] = "in_order"

    @property
    def needs(self) -> tuple[str, ...]:
        return ("messages", EXPECTED)


class ValidArguments(_OnCalls):
    type: Literal["valid_arguments"]


class CallBudget(_OnCalls):
    type: Literal["max_steps", "max_tool_calls", "max_unnecessary_calls", "max_argument_retries"]
    count: NonNegativeInt


class MaxVariation(_OnCalls):
    """Fails every trial of a case whose trials differ by more than `limit`."""

    type: Literal["max_variation"]
    limit: Share

    @property
    def needs(self) -> tuple[str, ...]:
        return ("messages", "trial")


CallCheck = ToolCalled | ForbiddenTools | ExpectedCalls | ValidArguments | CallBudget | MaxVariation


class SystemConfig(Strict):
    """The system under test: a Python function, a command, or an HTTP endpoint."""

    call: str | None = None
    command: tuple[str, ...] | None = Field(None, min_length=1)  # a program and its arguments
    url: str | None = None

    version: str | None = None
    sees: tuple[str, ...] | None = Field(None, min_length=1)
    params: dict[str, JsonValue] = {}

    api_key_env: str | None = None  # the variable that holds a bearer token
    headers_env: dict[str, str] = {}  # each header, and the variable that holds its value
    concurrency: int = Field(1, ge=1, le=4096)  # a system with state may not be safe in parallel
    timeout: PositiveFloat = 300
    retries: int = Field(4, ge=0, le=20)  # of a request that an endpoint turned away as busy

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if sum(map(bool, (self.call, self.command, self.url))) != 1:
            raise ValueError('give one of call = "module:function", command = [...] and url')
        if (self.api_key_env or self.headers_env) and not self.url:
            raise ValueError("api_key_env and headers_env need a url")
        if self.url:
            address = urlsplit(self.url)
            if address.scheme not in ("http", "https") or not address.hostname:
                raise ValueError("url must start with http:// or https:// and name a host")
            if "@" in address.netloc:
                raise ValueError("url must hold no password: use api_key_env or headers_env")
        return self
