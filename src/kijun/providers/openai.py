"""OpenAI's two protocols: Responses, and the chat that most other servers speak too."""

from typing import TYPE_CHECKING, Any, ClassVar

from kijun.providers.access import Service
from kijun.providers.provider import Provider, Result
from kijun.providers.sdk import BatchApi, BatchEnding, SdkProvider, text_of, tokens
from kijun.records.calls import Prompt
from kijun.records.ratings import Answer, Cause

if TYPE_CHECKING:
    from openai import AsyncOpenAI

RESPONSES = "responses/"  # before a model's name, it chooses that protocol
_UPLOAD_KEPT = 2 * 86_400  # seconds: a batch takes a day at most, and the default is 30
_ENDINGS: dict[str, Cause] = {"length": "truncated", "content_filter": "filtered"}


class OpenAIBatches(BatchApi):
    @property
    def _endpoint(self) -> Any:
        return f"/v1{self.provider.path}"

    def line(self, name: str, prompt: Prompt) -> dict[str, Any]:
        return {
            "custom_id": name,
            "method": "POST",
            "url": self._endpoint,
            "body": self.provider.request(prompt),
        }

    async def create(self, client: "AsyncOpenAI", lines: list[bytes]) -> str:
        file = await client.files.create(
            file=("kijun.jsonl", b"\n".join(lines)),
            purpose="batch",
            expires_after={"anchor": "created_at", "seconds": _UPLOAD_KEPT},
        )
        batch = await client.batches.create(
            input_file_id=file.id, endpoint=self._endpoint, completion_window="24h"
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
            queue_full=any(e.code == "token_limit_exceeded" for e in errors),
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

    @classmethod
    def for_model(cls, name: str) -> type[Provider]:
        return ResponsesProvider if cls is OpenAIProvider and name.startswith(RESPONSES) else cls

    def new_client(self, **options: Any) -> Any:
        return self.sdk.AsyncOpenAI(base_url=self.access.url, api_key=self.access.key, **options)

    async def open(self) -> None:
        await super().open()
        # Joining these is a tenth of a call's CPU. A cloud's own client must see the bare path.
        if type(self.client) is self.sdk.AsyncOpenAI:
            self._url = str(self.client.base_url.join(self.path.lstrip("/")))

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
        ending = str(choice.get("finish_reason")).partition(":")[0]  # Gemini adds its reason
        message, usage = choice.get("message") or {}, body.get("usage")
        read = tokens(usage, "prompt_tokens")
        if ending == "error" or not (message or ending in _ENDINGS):
            raise LookupError  # a gateway's failure, in the shape of a reply
        content, refusal = message.get("content"), message.get("refusal")
        return Answer(
            unanswered="refused" if refusal else _ENDINGS.get(ending),
            raw=refusal or (text_of(content) if isinstance(content, list) else content),
            served_model=body.get("model"),
            fingerprint=body.get("system_fingerprint"),
            input_tokens=read,
            # Gemini counts its thinking, which is paid for as output, only in the total.
            output_tokens=max(
                tokens(usage, "completion_tokens"), tokens(usage, "total_tokens") - read
            ),
        )


class ResponsesProvider(OpenAIProvider):
    """`openai/responses/NAME`."""

    path = "/responses"

    def request(self, prompt: Prompt) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self.config.model_name.removeprefix(RESPONSES),
            "store": False,  # unlike chat, this API keeps what it is sent unless told otherwise
            **self.params,
            "instructions": prompt.system,
            "input": prompt.user,
        }
        if self.config.structured:
            schema = {
                "type": "json_schema",
                "name": "reply",
                "strict": True,
                "schema": prompt.schema,
            }
            body["text"] = body.get("text", {}) | {"format": schema}
        return body

    def reply(self, body: Any) -> Answer:
        if body["status"] not in ("completed", "incomplete"):
            raise LookupError  # a failure, in the shape of a reply
        # Commentary is what a model says on its way to the answer.
        said = [
            i for i in body["output"] if i["type"] == "message" and i.get("phase") != "commentary"
        ]
        parts = [part for message in said for part in message["content"]]
        refusal = "".join(part["refusal"] for part in parts if part["type"] == "refusal")
        cut: Cause | None = None
        if body["status"] == "incomplete":
            cut = _ENDINGS.get(
                (body.get("incomplete_details") or {}).get("reason", ""), "truncated"
            )
        return Answer(
            unanswered="refused" if refusal else cut,
            raw=refusal or "".join(part["text"] for part in parts if part["type"] == "output_text"),
            served_model=body.get("model"),
            input_tokens=tokens(body.get("usage"), "input_tokens"),
            output_tokens=tokens(body.get("usage"), "output_tokens"),
        )
