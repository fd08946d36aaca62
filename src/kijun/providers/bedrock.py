"""Amazon Bedrock: Claude in Anthropic's protocol, and every other model by the Converse API.

Anthropic's client signs the requests of both, and botocore renews the credentials.
"""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import quote

from pydantic import JsonValue

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.providers.access import Service, setting
from kijun.providers.anthropic import HostedClaudeProvider
from kijun.providers.cloud import required_setting, signing_in
from kijun.providers.provider import Provider
from kijun.providers.sdk import tokens
from kijun.records import json_text
from kijun.records.calls import Prompt
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import Answer, Cause

_LOGIN = "aws sso login"  # not translated: a command
_REGION = r"[a-z]{2}(?:-[a-z]+)+-\d"
_ENDINGS: dict[str, Cause] = {
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "guardrail_intervened": "filtered",
    "content_filtered": "filtered",
    "malformed_model_output": "unparsable",
}
_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_CONVERSE_PARAMS = (
    "inferenceConfig",
    "additionalModelRequestFields",
    "guardrailConfig",
    "performanceConfig",
    "serviceTier",
    "requestMetadata",
    "outputConfig",
)


class BedrockProvider(HostedClaudeProvider):
    """`bedrock/ID`, where the id is a Claude model's or its inference profile's."""

    service = Service(
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        address_variable="ANTHROPIC_BEDROCK_BASE_URL",
        own_hosts=rf"(vpce-[\w-]+\.)?bedrock-runtime(-fips)?\.{_REGION}(\.vpce)?\.amazonaws\.com",
        address_per_account=True,
        cloud_login=_LOGIN,
    )
    request_id_header = "x-amzn-requestid"

    @classmethod
    def for_model(cls, name: str) -> type[Provider]:
        return cls if "anthropic." in name else ConverseProvider

    async def open(self) -> None:
        self._profile_region = None
        if self.access.signs_in:
            with signing_in(self, "bedrock"):
                self._profile_region = await asyncio.to_thread(_sign_in)
        await super().open()

    def new_client(self, **options: Any) -> Any:
        # An address or an ARN works only in the region that it names.
        named = re.search(rf"[.:]({_REGION})[.:]", f"{self.access.host} {self.config.model_name}")
        region = named[1] if named else setting("AWS_REGION") or self._profile_region
        return self.sdk.AsyncAnthropicBedrock(
            aws_region=region or required_setting(self, "AWS_REGION", "AWS_DEFAULT_REGION"),
            base_url=self.root or None,
            **options,
            api_key=None if self.access.signs_in else self.access.key,
        )


class ConverseProvider(BedrockProvider):
    """`bedrock/ID`, for any other model or an application's inference profile."""

    default_params: ClassVar[Mapping[str, JsonValue]] = {}

    def __init__(self, judge: str, config: JudgeConfig) -> None:
        super().__init__(judge, config)
        # A parameter that the API does not know could be in the contract, and have no effect.
        if unknown := [name for name in self.params if name not in _CONVERSE_PARAMS]:
            raise KijunError(
                tr(
                    "The judge {judge} calls Bedrock's Converse API, which takes no {name}.",
                    judge=judge,
                    name=unknown[0],
                ),
                tr(
                    "Use that API's names, as in {example}.",
                    # not translated: TOML
                    example="params = { inferenceConfig = { maxTokens = 1000 } }",
                ),
            )

    async def post(self, body: dict[str, Any]) -> Any:
        import httpx2

        path = f"/model/{quote(self.config.model_name, safe=':')}/converse"
        return await self.client.post(path, cast_to=httpx2.Response, content=json_text.dumps(body))

    def request(self, prompt: Prompt) -> dict[str, Any]:
        body: dict[str, Any] = {
            "system": [{"text": prompt.system}],
            "messages": [{"role": "user", "content": [{"text": prompt.user}]}],
            **self.params,
        }
        if self.config.structured:
            schema = {"name": "reply", "schema": json_text.dumps(prompt.schema).decode()}
            text_format = {"type": "json_schema", "structure": {"jsonSchema": schema}}
            body["outputConfig"] = body.get("outputConfig", {}) | {"textFormat": text_format}
        return body

    def reply(self, body: Any) -> Answer:
        return Answer(
            unanswered=_ENDINGS.get(body.get("stopReason")),
            raw="".join(part.get("text", "") for part in body["output"]["message"]["content"]),
            served_model=self.config.model_name,  # the reply names none
            input_tokens=tokens(body.get("usage"), *_INPUT_TOKENS),
            output_tokens=tokens(body.get("usage"), "outputTokens"),
        )


def _sign_in() -> str | None:
    """Check that AWS's usual chain has credentials, and return their profile's region."""
    import boto3
    from botocore.exceptions import NoCredentialsError

    session = boto3.Session()
    if not (credentials := session.get_credentials()):
        raise NoCredentialsError
    credentials.get_frozen_credentials()  # an expired session shows only when it is used
    region: str | None = session.region_name
    return region
