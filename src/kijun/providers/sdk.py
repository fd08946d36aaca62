"""Providers that call through the `openai` or `anthropic` SDK, which work alike.

The SDKs and their HTTP libraries take a second to import, so they are imported on first use.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.providers.access import PROXY_FAILED, setting
from kijun.providers.failures import Failure, FailureKind, headroom, read_error, retry_after
from kijun.providers.provider import MeteredAnswer, Provider, Result
from kijun.records import json_text
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer

if TYPE_CHECKING:
    import httpx2

CONNECT_WITHIN = 10  # seconds
_STAND_IN = "withheld"
_ACCOUNT = {"OpenAI-Organization", "OpenAI-Project"}  # headers that hold no key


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

        if (bundle := setting("SSL_CERT_FILE")) and not Path(bundle).is_file():
            raise KijunError(
                tr("SSL_CERT_FILE names {path}, which is not a file.", path=bundle),
                tr("Set it to the PEM file of the authorities to trust, or unset it."),
            )
        self.sdk = import_module(self.package)
        self.connection_errors = self.sdk.APIConnectionError, aiohttp.ClientError
        withheld = self._withheld_headers()
        # The SDK neither retries nor follows redirects, as the budget must count every attempt.
        self.client = self.new_client(
            default_query=self.access.query,
            default_headers=withheld,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_WITHIN),
            http_client=self.sdk.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=self.config.most_at_once),
                follow_redirects=False,
                event_hooks={"request": [self._restore_key] if set(withheld) - _ACCOUNT else []},
            ),
        )
        self._url = self.path

    async def close(self) -> None:
        await self.client.close()

    async def post(self, body: dict[str, Any]) -> Any:
        """The response. The untyped `post` skips the SDK's slow and strict models."""
        import httpx2

        # The client's own settings. For each one left out, the SDK deep-copies a default.
        same = {"max_retries": 0, "timeout": self.client.timeout, "headers": {}, "params": {}}
        return await self.client.post(
            self._url, cast_to=httpx2.Response, content=json_text.dumps(body), options=same
        )

    async def send(self, prompt: Prompt) -> Result:
        try:
            response = await self.post(self.request(prompt))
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
                if self.config.concurrency == "auto":
                    return MeteredAnswer(**asdict(answer), headroom=headroom(headers))
                return answer
        return self.failure(status, body, headers)

    def failure(self, status: int, body: Any, headers: Mapping[str, str]) -> Failure:
        failure, wait = read_error(status, body), retry_after(headers)
        return replace(
            failure,
            retry_after=failure.retry_after if wait is None else wait,
            request_id=headers.get(self.request_id_header),
            final=headers.get("x-should-retry") == "false",
        )

    def _withheld_headers(self) -> dict[str, Any]:
        """What the SDK takes from the environment for its maker, if this is another server."""
        maker = self.package.upper()
        if self.service.key_variable == f"{maker}_API_KEY" and self.access.trusted:
            return {}
        lines = setting(f"{maker}_CUSTOM_HEADERS").split("\n")
        custom = (line.partition(":")[0].strip().lower() for line in lines if ":" in line)
        withheld = dict.fromkeys([*_ACCOUNT, *custom], self.sdk.omit)
        if self.package == "openai" and "authorization" in withheld:
            withheld["authorization"] = _STAND_IN  # this SDK builds no request without one
        return withheld

    async def _restore_key(self, request: "httpx2.Request") -> None:
        """Put the judge's own key back, as a withheld header may have the same name."""
        if request.headers.get("authorization") == _STAND_IN:
            del request.headers["authorization"]
        for name, value in self.client.auth_headers.items():
            request.headers.setdefault(name, value)


@dataclass(frozen=True, slots=True)
class BatchEnding:
    """How a batch ended. With neither `cancelled` nor `error`, it finished or expired."""

    results: list[str]  # the paths of its files of results
    cancelled: bool = False
    error: str | None = None  # why the provider refused it
    queue_full: bool = False  # it was refused as more than the account may have waiting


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
    # The proxy's own error would show its address, password and all.
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Failure("unreachable", f"{PROXY_FAILED}: HTTP {error.status}")
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return Failure("unreachable", f"{PROXY_FAILED}: {error.strerror}")
    never = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
    kind: FailureKind = "unreachable" if isinstance(error, never) else "server_error"
    return Failure(kind, str(error) or type(error).__name__)


def parsed(content: bytes) -> Any:
    """JSON, or else text. Unlike `json_text`, `json` takes the half characters that models emit."""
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
