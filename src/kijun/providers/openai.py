"""OpenAI's chat protocol, which Azure, Gemini, Ollama, vLLM and llama.cpp speak too."""

import os
from typing import TYPE_CHECKING, Any, ClassVar, Final

from kijun.providers.access import Service
from kijun.providers.provider import Result
from kijun.providers.sdk import BatchApi, BatchEnding, SdkProvider, text_of, tokens
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer, Cause

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_ENDINGS: dict[str, Cause] = {"length": "truncated", "content_filter": "filtered"}
_BATCHED: Final = "/v1/chat/completions"


class OpenAIBatches(BatchApi):
    def line(self, name: str, prompt: Prompt) -> dict[str, Any]:
        return {
            "custom_id": name,
            "method": "POST",
            "url": _BATCHED,
            "body": self.provider.request(prompt),
        }

    async def create(self, client: "AsyncOpenAI", lines: list[bytes]) -> str:
        file = await client.files.create(file=("kijun.jsonl", b"\n".join(lines)), purpose="batch")
        batch = await client.batches.create(
            input_file_id=file.id, endpoint=_BATCHED, completion_window="24h"
        )
        return batch.id

    async def ending(self, client: "AsyncOpenAI", batch: str) -> BatchEnding | None:
        found = await client.batches.retrieve(batch)
        if found.status not in ("completed", "expired", "cancelled", "failed"):
            return None
        files = filter(None, (found.output_file_id, found.error_file_id))
        errors = (found.errors and found.errors.data) or []
        return BatchEnding(
            results=[f"/files/{file}/content" for file in files],
            cancelled=found.status == "cancelled",
            error=" ".join(str(e.message) for e in errors) if found.status == "failed" else None,
        )

    def result(self, line: dict[str, Any]) -> Result | None:
        if sent := line.get("response"):
            headers = {self.provider.request_id_header: sent.get("request_id")}
            return self.provider.read(sent["status_code"], sent.get("body"), headers)
        if (line.get("error") or {}).get("code") in ("batch_expired", "batch_cancelled"):
            return None
        return self.provider.failure(500, line, {})


class OpenAIProvider(SdkProvider):
    """`openai/NAME`."""

    service = Service(
        key_variable="OPENAI_API_KEY",
        address_variable="OPENAI_BASE_URL",
        default_address="https://api.openai.com/v1",
        own_hosts=r"([\w-]+\.)?api\.openai\.com",
    )
    package = "openai"
    path = "/chat/completions"
    request_id_header = "x-request-id"
    batch_api: ClassVar[type[BatchApi] | None] = OpenAIBatches

    def new_client(self, **options: Any) -> Any:
        return self.sdk.AsyncOpenAI(base_url=self.access.url, api_key=self.access.key, **options)

    def request(self, prompt: Prompt) -> dict[str, Any]:
        messages = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ]
        body: dict[str, Any] = {"model": self.config.model_name, "messages": messages}
        body |= self.params
        if self.config.structured:
            schema = {"name": "reply", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def reply(self, body: Any) -> Answer:
        choice = body["choices"][0]
        ending, message = choice.get("finish_reason"), choice.get("message") or {}
        if ending == "error" or not (message or ending in _ENDINGS):
            raise LookupError  # a gateway's failure, in the shape of a reply
        content, refusal = message.get("content"), message.get("refusal")
        return Answer(
            unanswered="refused" if refusal else _ENDINGS.get(ending),
            raw=refusal or (text_of(content) if isinstance(content, list) else content),
            served_model=body.get("model"),
            fingerprint=body.get("system_fingerprint"),
            input_tokens=tokens(body.get("usage"), "prompt_tokens"),
            output_tokens=tokens(body.get("usage"), "completion_tokens"),
        )


class AzureProvider(OpenAIProvider):
    """`azure/DEPLOYMENT`."""

    service = Service(
        key_variable="AZURE_OPENAI_API_KEY",
        address_variable="AZURE_OPENAI_ENDPOINT",
        own_hosts=r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)",
        address_per_account=True,
    )

    def new_client(self, **options: Any) -> Any:
        options["api_key"] = self.access.key
        endpoint = self.access.url.rstrip("/").removesuffix("/v1").removesuffix("/openai")
        if version := self.access.query.get("api-version") or os.environ.get("OPENAI_API_VERSION"):
            return self.sdk.AsyncAzureOpenAI(
                azure_endpoint=endpoint,
                azure_deployment=self.config.model_name,
                api_version=version,
                **options,
            )
        return self.sdk.AsyncOpenAI(base_url=f"{endpoint}/openai/v1", **options)
