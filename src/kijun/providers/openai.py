"""OpenAI's chat protocol, which Azure, Gemini, Ollama, vLLM and llama.cpp speak too."""

import os
from typing import Any, Final

import openai

from kijun.providers.api import Api, Ending, joined, tokens
from kijun.providers.failures import Failure
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer, Cause

_ENDINGS: dict[str, Cause] = {"length": "truncated", "content_filter": "filtered"}
_BATCHED: Final = "/v1/chat/completions"


class OpenAIApi(Api):
    path = "/chat/completions"
    request_id_header = "x-request-id"
    status_error = openai.APIStatusError
    connection_error = openai.APIConnectionError

    def open(self) -> openai.AsyncOpenAI:
        options = self.options(openai.DefaultAioHttpClient)
        return openai.AsyncOpenAI(base_url=self.access.url, **options)

    def request(self, prompt: Prompt) -> dict[str, Any]:
        messages = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ]
        body: dict[str, Any] = {"model": self.config.model_name, "messages": messages}
        body |= self.config.sent_params
        if self.config.structured:
            schema = {"name": "reply", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def reply(self, body: Any) -> Answer:
        choice = body["choices"][0]
        ending, message = choice.get("finish_reason"), choice.get("message") or {}
        if ending == "error" or not (message or ending in _ENDINGS):
            raise LookupError("a gateway's failure, in the shape of a reply")
        content, refusal = message.get("content"), message.get("refusal")
        return Answer(
            unanswered="refused" if refusal else _ENDINGS.get(ending),
            raw=self.clean(refusal or (joined(content) if isinstance(content, list) else content)),
            served_model=self.clean(body.get("model")),
            fingerprint=self.clean(body.get("system_fingerprint")),
            input_tokens=tokens(body.get("usage"), "prompt_tokens"),
            output_tokens=tokens(body.get("usage"), "completion_tokens"),
        )

    def batch_line(self, name: str, prompt: Prompt) -> dict[str, Any]:
        return {"custom_id": name, "method": "POST", "url": _BATCHED, "body": self.request(prompt)}

    async def create_batch(self, client: openai.AsyncOpenAI, lines: list[bytes]) -> str:
        file = await client.files.create(file=("kijun.jsonl", b"\n".join(lines)), purpose="batch")
        batch = await client.batches.create(
            input_file_id=file.id, endpoint=_BATCHED, completion_window="24h"
        )
        return batch.id

    async def batch_ending(self, client: openai.AsyncOpenAI, batch: str) -> Ending | None:
        found = await client.batches.retrieve(batch)
        errors = (found.errors and found.errors.data) or []
        problems = {
            "completed": "",
            "expired": "",
            "cancelled": "was cancelled.",
            "failed": "failed: " + " ".join(str(error.message) for error in errors),
        }
        if found.status not in problems:
            return None
        files = filter(None, (found.output_file_id, found.error_file_id))
        return Ending([f"/files/{file}/content" for file in files], problems[found.status])

    def batch_result(self, line: dict[str, Any]) -> Answer | Failure | None:
        if sent := line.get("response"):
            headers = {self.request_id_header: sent.get("request_id")}
            return self.read(sent["status_code"], sent.get("body"), headers)
        if (line.get("error") or {}).get("code") in ("batch_expired", "batch_cancelled"):
            return None
        return self.failure(500, line, {})


class AzureApi(OpenAIApi):
    """The model's name is its deployment's."""

    def open(self) -> openai.AsyncOpenAI:
        options = self.options(openai.DefaultAioHttpClient)
        endpoint = str(self.access.url).rstrip("/").removesuffix("/v1").removesuffix("/openai")
        if version := self.access.query.get("api-version") or os.environ.get("OPENAI_API_VERSION"):
            return openai.AsyncAzureOpenAI(
                azure_endpoint=endpoint,
                azure_deployment=self.config.model_name,
                api_version=version,
                **options,
            )
        return openai.AsyncOpenAI(base_url=f"{endpoint}/openai/v1", **options)
