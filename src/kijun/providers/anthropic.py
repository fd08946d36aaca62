"""Anthropic's Messages protocol."""

from typing import Any

import anthropic
from anthropic.types.messages import MessageBatch

from kijun.providers.api import Api, Ending, joined, tokens
from kijun.providers.failures import Failure
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer, Cause

_ENDINGS: dict[str, Cause] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "unparsable",
}
_READ = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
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


class AnthropicApi(Api):
    path = "/v1/messages"
    request_id_header = "request-id"
    status_error = anthropic.APIStatusError
    connection_error = anthropic.APIConnectionError

    def open(self) -> anthropic.AsyncAnthropic:
        # The SDK adds /v1 itself, where OpenAI's expects it in the address.
        url = self.access.url and self.access.url.rstrip("/").removesuffix("/v1")
        options = self.options(anthropic.DefaultAioHttpClient)
        return anthropic.AsyncAnthropic(base_url=url, **options)

    def request(self, prompt: Prompt) -> dict[str, Any]:
        # Anthropic caches a prefix only where it is marked.
        system = {"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}
        body: dict[str, Any] = {
            "model": self.config.model_name,
            "system": [system],
            "messages": [{"role": "user", "content": prompt.user}],
            **self.config.sent_params,
        }
        if self.config.structured:
            schema = {"type": "json_schema", "schema": prompt.schema}
            body["output_config"] = body.get("output_config", {}) | {"format": schema}
        return body

    def reply(self, body: Any) -> Answer:
        return Answer(
            unanswered=_ENDINGS.get(body.get("stop_reason")),
            raw=self.clean(joined(body["content"])),
            served_model=self.clean(body.get("model")),
            input_tokens=tokens(body.get("usage"), *_READ),
            output_tokens=tokens(body.get("usage"), "output_tokens"),
        )

    def batch_line(self, name: str, prompt: Prompt) -> dict[str, Any]:
        return {"custom_id": name, "params": self.request(prompt)}

    async def create_batch(self, client: anthropic.AsyncAnthropic, lines: list[bytes]) -> str:
        content = b'{"requests":[' + b",".join(lines) + b"]}"
        return (await client.post(_BATCHES, cast_to=MessageBatch, content=content)).id

    async def batch_ending(self, client: anthropic.AsyncAnthropic, batch: str) -> Ending | None:
        found = await client.messages.batches.retrieve(batch)
        if found.processing_status != "ended":
            return None
        problem = "was cancelled." if found.cancel_initiated_at else ""
        return Ending([f"{_BATCHES}/{batch}/results"], problem)

    def batch_result(self, line: dict[str, Any]) -> Answer | Failure | None:
        result = line["result"]
        if result["type"] == "succeeded":
            return self.read(200, result["message"], {})
        if result["type"] == "errored":
            kind = result["error"].get("error", result["error"]).get("type")
            return self.failure(_STATUSES.get(kind, 500), result["error"], {})
        return None
