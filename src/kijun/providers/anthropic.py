"""Anthropic's Messages protocol."""

from typing import Any

import anthropic

from kijun.providers.api import Api, joined, tokens
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer, Cause

_ENDINGS: dict[str, Cause] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "unparsable",
}
_READ = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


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
