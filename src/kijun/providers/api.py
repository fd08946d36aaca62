"""One attempt at one call, through a provider's SDK. Subclasses know each provider's protocol."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import aiohttp
import httpx2
import orjson

from kijun.providers.failures import Access, Failure, Kind, ambient_headers, read_error, retry_after
from kijun.records.calls import Prompt
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import Answer
from kijun.records.texts import storable

CONNECT_WITHIN = 10  # seconds
_MESSAGE_CHARS = 400


@dataclass(frozen=True, slots=True)
class Ending:
    """How a batch ended."""

    results: list[str]  # the paths of its files of results
    problem: str = ""  # why it neither finished nor expired, as the end of a sentence


class Api(ABC):
    path: ClassVar[str]
    request_id_header: ClassVar[str]
    status_error: ClassVar[type[Any]]
    connection_error: ClassVar[type[Exception]]

    def __init__(self, name: str, config: JudgeConfig) -> None:
        self.name = name
        self.config = config
        self.access = Access(name, config)
        self.client = self.open()

    @abstractmethod
    def open(self) -> Any:
        """The SDK's client."""

    @abstractmethod
    def request(self, prompt: Prompt) -> dict[str, Any]:
        """What is configured, and nothing more."""

    @abstractmethod
    def reply(self, body: Any) -> Answer:
        """The text of a reply, and its trace. It may raise on a body of another shape."""

    @abstractmethod
    def batch_line(self, name: str, prompt: Prompt) -> dict[str, Any]: ...

    @abstractmethod
    async def create_batch(self, client: Any, lines: list[bytes]) -> str: ...

    @abstractmethod
    async def batch_ending(self, client: Any, batch: str) -> Ending | None:
        """None while it runs."""

    @abstractmethod
    def batch_result(self, line: dict[str, Any]) -> Answer | Failure | None:
        """None for a request that the batch never reached."""

    def options(self, http_client: type[httpx2.AsyncClient]) -> dict[str, Any]:
        """The SDK neither retries nor follows redirects, as the budget must count every attempt."""
        limits = httpx2.Limits(max_connections=self.config.concurrency)
        hooks = {"request": [] if self.access.sends_ambient_headers else [self._drop_ambient]}
        return {
            "api_key": self.access.key,
            "default_query": self.access.query,
            "max_retries": 0,
            "timeout": httpx2.Timeout(None, connect=CONNECT_WITHIN),
            "http_client": http_client(limits=limits, follow_redirects=False, event_hooks=hooks),
        }

    async def _drop_ambient(self, request: httpx2.Request) -> None:
        """Remove what the environment holds for a provider from a request to another server."""
        for name in ambient_headers():
            request.headers.pop(name, None)
        request.headers.update(self.client.auth_headers)

    async def send(self, prompt: Prompt) -> Answer | Failure:
        # The untyped `post` skips the SDK's models, which cost time and refuse odd replies.
        content = orjson.dumps(self.request(prompt))
        try:
            async with asyncio.timeout(self.config.timeout):
                sent = await self.client.post(self.path, cast_to=httpx2.Response, content=content)
        except self.status_error as error:
            sent = error.response
        except TimeoutError:
            return Failure("timed_out", f"no reply within {self.config.timeout:g} s")
        except (self.connection_error, aiohttp.ClientError) as error:
            return self.lost(error)
        return self.read(sent.status_code, parsed(sent.content), sent.headers)

    def read(self, status: int, body: Any, headers: Mapping[str, str]) -> Answer | Failure:
        if status < 300:
            with suppress(LookupError, TypeError, AttributeError):
                answer = self.reply(body)
                answer.request_id = self.clean(headers.get(self.request_id_header, body.get("id")))
                return answer
        return self.failure(status, body, headers)

    def failure(self, status: int, body: Any, headers: Mapping[str, str]) -> Failure:
        kind, message = read_error(status, body)
        request_id = self.clean(headers.get(self.request_id_header))
        final = headers.get("x-should-retry") == "false"
        return Failure(kind, self.brief(message), retry_after(headers), request_id, final)

    def lost(self, error: BaseException) -> Failure:
        """A connection that broke may be this call's bad luck. One that never opened is not."""
        while not isinstance(error, aiohttp.ClientError) and error.__cause__:
            error = error.__cause__
        never = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
        kind: Kind = "unreachable" if isinstance(error, never) else "server_error"
        return Failure(kind, self.brief(str(error) or type(error).__name__))

    def clean(self, text: Any) -> str | None:
        """A server's text, fit to store: no key, and no character that a database refuses."""
        return storable(self.access.hide(text)) if isinstance(text, str) else None

    def brief(self, message: str) -> str:
        return " ".join((self.clean(message) or "").split())[:_MESSAGE_CHARS]


def parsed(content: bytes) -> Any:
    """JSON, or else text. Unlike orjson, `json` takes the half characters that models can emit."""
    text = content.decode(errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def tokens(usage: Any, *names: str) -> int:
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if isinstance(count, int) and 0 < count < 10**8)


def joined(parts: list[Any]) -> str:
    """The text among a message's parts, which leaves out its thinking."""
    return "".join(part["text"] for part in parts if part["type"] == "text")
