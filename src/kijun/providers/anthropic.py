"""Anthropic's Messages protocol."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import JsonValue

from kijun.providers.access import Service
from kijun.providers.provider import Result
from kijun.providers.sdk import BatchApi, BatchEnding, SdkProvider, text_of, tokens
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer, Cause

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic

_ENDINGS: dict[str, Cause] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "unparsable",
}
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_BATCHES = "/v1/messages/batches"
# An error in a batch has a type and no status.
_STATUSES = {
    "invalid_request_error": 400,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class AnthropicBatches(BatchApi):
    def line(self, name: str, prompt: Prompt) -> dict[str, Any]:
        return {"custom_id": name, "params": self.provider.request(prompt)}

    async def create(self, client: "AsyncAnthropic", lines: list[bytes]) -> str:
        from anthropic.types.messages import MessageBatch

        content = b'{"requests":[' + b",".join(lines) + b"]}"
        return (await client.post(_BATCHES, cast_to=MessageBatch, content=content)).id

    async def ending(self, client: "AsyncAnthropic", batch: str) -> BatchEnding | None:
        found = await client.messages.batches.retrieve(batch)
        if found.processing_status != "ended":
            return None
        return BatchEnding([f"{_BATCHES}/{batch}/results"], bool(found.cancel_initiated_at))

    def result(self, line: dict[str, Any]) -> Result | None:
        result = line["result"]
        if result["type"] == "succeeded":
            return self.provider.read(200, result["message"], {})
        if result["type"] == "errored":
            kind = result["error"].get("error", result["error"]).get("type")
            return self.provider.failure(_STATUSES.get(kind, 500), result["error"], {})
        return None


class AnthropicProvider(SdkProvider):
    """`anthropic/NAME`."""

    service = Service(
        key_variable="ANTHROPIC_API_KEY",
        address_variable="ANTHROPIC_BASE_URL",
        default_address="https://api.anthropic.com",
        own_hosts=r"api\.anthropic\.com",
    )
    # Anthropic requires a limit, and thinking counts towards it.
    default_params: ClassVar[Mapping[str, JsonValue]] = {"max_tokens": 4096}
    package = "anthropic"
    path = "/v1/messages"
    request_id_header = "request-id"
    batch_api: ClassVar[type[BatchApi] | None] = AnthropicBatches

    def new_client(self, **options: Any) -> Any:
        return self.sdk.AsyncAnthropic(base_url=self.root, api_key=self.access.key, **options)

    @property
    def root(self) -> str:
        """The address without the path that the SDK adds itself."""
        return self.access.url.rstrip("/").removesuffix(self.path).removesuffix("/v1")

    def request(self, prompt: Prompt) -> dict[str, Any]:
        # Anthropic caches a prefix only where it is marked.
        system = {"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}
        body: dict[str, Any] = {
            "model": self.config.model_name,
            "system": [system],
            "messages": [{"role": "user", "content": prompt.user}],
            **self.params,
        }
        if self.config.structured:
            schema = {"type": "json_schema", "schema": prompt.schema}
            body["output_config"] = body.get("output_config", {}) | {"format": schema}
        return body

    def reply(self, body: Any) -> Answer:
        refusal = body.get("stop_details") or {}
        return Answer(
            reason=": ".join(filter(None, map(refusal.get, ("category", "explanation")))) or None,
            unanswered=_ENDINGS.get(body.get("stop_reason")),
            raw=text_of(body["content"]),
            served_model=body.get("model"),
            input_tokens=tokens(body.get("usage"), *_INPUT_TOKENS),
            output_tokens=tokens(body.get("usage"), "output_tokens"),
        )


class HostedClaudeProvider(AnthropicProvider):
    """Claude on a cloud whose client moves the model's name from the body to the path."""

    needs_address = False
    batch_api = None

    async def post(self, body: dict[str, Any]) -> Any:
        import httpx2

        return await self.client.post(self.path, cast_to=httpx2.Response, body=body)
