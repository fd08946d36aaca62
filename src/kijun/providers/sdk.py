"""Providers that call through the `openai` or `anthropic` SDK, which work alike.

The SDKs and their HTTP libraries take a second to import, so they are imported on first use.
"""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

import orjson

from kijun.providers.failures import Failure, FailureKind, read_error, retry_after
from kijun.providers.provider import Provider, Result
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer

if TYPE_CHECKING:
    import httpx2

CONNECT_WITHIN = 10  # seconds


class SdkProvider(Provider):
    """A subclass says how to make the client, what to post, and how to read the reply."""

    package: ClassVar[str]  # the SDK
    path: ClassVar[str]
    request_id_header: ClassVar[str]
    batch_api: "ClassVar[type[BatchApi] | None]" = None
    needs_address = True  # or the SDK would send a subclass's key to its own maker

    @abstractmethod
    def new_client(self, **options: Any) -> Any:
        """The SDK's client, made with `options`."""

    @abstractmethod
    def request(self, prompt: Prompt) -> dict[str, Any]:
        """The body to post: what is configured, and nothing more."""

    @abstractmethod
    def reply(self, body: Any) -> Answer:
        """The text of a reply, and its trace. It may raise on a body of another shape."""

    async def open(self) -> None:
        import aiohttp
        import httpx2

        self.sdk = import_module(self.package)
        self.connection_errors = self.sdk.APIConnectionError, aiohttp.ClientError
        own_sdk = self.service.key_variable == f"{self.package.upper()}_API_KEY"
        hooks = [] if own_sdk and self.access.trusted else [self._drop_sdk_headers]
        # The SDK neither retries nor follows redirects, as the budget must count every attempt.
        self.client = self.new_client(
            default_query=self.access.query,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_WITHIN),
            http_client=self.sdk.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=self.config.concurrency),
                follow_redirects=False,
                event_hooks={"request": hooks},
            ),
        )

    async def close(self) -> None:
        await self.client.close()

    async def send(self, prompt: Prompt) -> Result:
        import httpx2

        # The untyped `post` skips the SDK's models, which cost time and refuse odd replies.
        content = orjson.dumps(self.request(prompt))
        try:
            response = await self.client.post(self.path, cast_to=httpx2.Response, content=content)
        except self.sdk.APIStatusError as error:
            response = error.response
        except self.connection_errors as error:
            return connection_failure(error)
        return self.read(response.status_code, parsed(response.content), response.headers)

    def read(self, status: int, body: Any, headers: Mapping[str, str]) -> Result:
        """The answer in a response, or the failure that it reports."""
        if status < 300:
            with suppress(LookupError, TypeError, AttributeError):
                answer = self.reply(body)
                answer.request_id = headers.get(self.request_id_header, body.get("id"))
                return answer
        return self.failure(status, body, headers)

    def failure(self, status: int, body: Any, headers: Mapping[str, str]) -> Failure:
        kind, message = read_error(status, body)
        final = headers.get("x-should-retry") == "false"
        request_id = headers.get(self.request_id_header)
        return Failure(kind, message, retry_after(headers), request_id, final)

    async def _drop_sdk_headers(self, request: "httpx2.Request") -> None:
        """Remove what the SDK took from the environment from a request to another server."""
        lines = os.environ.get(f"{self.package.upper()}_CUSTOM_HEADERS", "").split("\n")
        custom = (line.partition(":")[0].strip() for line in lines if ":" in line)
        for name in ("OpenAI-Organization", "OpenAI-Project", *custom):
            request.headers.pop(name, None)
        request.headers.update(self.client.auth_headers)


@dataclass(frozen=True, slots=True)
class BatchEnding:
    """How a batch ended. With neither `cancelled` nor `error`, it finished or expired."""

    results: list[str]  # the paths of its files of results
    cancelled: bool = False
    error: str | None = None  # why the provider refused it


class BatchApi(ABC):
    """How a provider takes batches, if it does. Name the subclass as its `batch_api`."""

    def __init__(self, provider: SdkProvider) -> None:
        self.provider = provider

    @abstractmethod
    def line(self, name: str, prompt: Prompt) -> dict[str, Any]:
        """One request. Its `name` comes back as its result's `custom_id`."""

    @abstractmethod
    async def create(self, client: Any, lines: list[bytes]) -> str:
        """Submit a batch, and return its id."""

    @abstractmethod
    async def ending(self, client: Any, batch: str) -> BatchEnding | None:
        """How the batch ended, or None while it runs."""

    @abstractmethod
    def result(self, line: dict[str, Any]) -> Result | None:
        """One request's result, or None if the batch never reached it."""


def connection_failure(error: BaseException) -> Failure:
    """A connection that broke is worth a retry. One that never opened is a faulty set-up."""
    import aiohttp

    while not isinstance(error, aiohttp.ClientError) and error.__cause__:
        error = error.__cause__
    never = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
    kind: FailureKind = "unreachable" if isinstance(error, never) else "server_error"
    return Failure(kind, str(error) or type(error).__name__)


def parsed(content: bytes) -> Any:
    """JSON, or else text. Unlike orjson, `json` takes the half characters that models can emit."""
    text = content.decode(errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def tokens(usage: Any, *names: str) -> int:
    """The sum of the named counts in a reply's `usage`, leaving out any that make no sense."""
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if isinstance(count, int) and 0 < count < 10**8)


def text_of(parts: list[Any]) -> str:
    """The text among a message's parts, which leaves out its thinking."""
    return "".join(part["text"] for part in parts if part["type"] == "text")
