"""Azure OpenAI, and Claude on Microsoft Foundry. Without a key, both sign in with Entra ID."""

import re
from collections.abc import Callable
from typing import Any

from kijun.providers.access import Service, setting
from kijun.providers.anthropic import AnthropicProvider
from kijun.providers.cloud import TokenSource, token_source
from kijun.providers.openai import RESPONSES, OpenAIProvider, ResponsesProvider
from kijun.providers.provider import Provider
from kijun.records.judges import JudgeConfig

_HOSTS = r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)"
_LOGIN = "az login"  # not translated: a command
# The portal shows a deployment's whole address, and the SDK adds this part itself.
_API_PATH = re.compile(r"(/openai(/(v1|deployments|responses)\b.*)?|/v1)?/?$")


class AzureProvider(OpenAIProvider):
    """`azure/DEPLOYMENT`."""

    service = Service(
        key_variable="AZURE_OPENAI_API_KEY",
        address_variable="AZURE_OPENAI_ENDPOINT",
        own_hosts=_HOSTS,
        address_per_account=True,
        cloud_login=_LOGIN,
    )

    @classmethod
    def for_model(cls, name: str) -> type[Provider]:
        return AzureResponsesProvider if name.startswith(RESPONSES) else cls

    def new_client(self, **options: Any) -> Any:
        access, token = self.access, None
        if access.signs_in:
            cloud = re.search(r"azure\.(us|cn)$", access.host)
            audience = f"cognitiveservices.{cloud[0] if cloud else 'azure.com'}"
            token = _entra_token(self, audience, setting("AZURE_OPENAI_AD_TOKEN"))
        endpoint = _API_PATH.sub("", access.url)
        version = access.query.get("api-version") or setting("OPENAI_API_VERSION")
        if version in ("", "v1", "preview"):
            url = f"{endpoint}/openai/v1"
            return self.sdk.AsyncOpenAI(base_url=url, api_key=token or access.key, **options)
        options |= {"azure_ad_token_provider": token} if token else {"api_key": access.key}
        return self.sdk.AsyncAzureOpenAI(
            azure_endpoint=endpoint,
            azure_deployment=self.config.model_name.removeprefix(RESPONSES),
            api_version=version,
            **options,
        )


class AzureResponsesProvider(AzureProvider, ResponsesProvider):
    """`azure/responses/DEPLOYMENT`."""


class _FoundryService(Service):
    def address(self, config: JudgeConfig) -> str:
        resource = setting("ANTHROPIC_FOUNDRY_RESOURCE")
        return super().address(config) or (resource and f"https://{resource}.services.ai.azure.com")


class FoundryProvider(AnthropicProvider):
    """`foundry/DEPLOYMENT`."""

    service = _FoundryService(
        key_variable="ANTHROPIC_FOUNDRY_API_KEY",
        address_variable="ANTHROPIC_FOUNDRY_BASE_URL",
        own_hosts=_HOSTS,
        address_per_account=True,
        cloud_login=_LOGIN,
    )
    batch_api = None

    def new_client(self, **options: Any) -> Any:
        token = _entra_token(self, "ai.azure.com") if self.access.signs_in else None
        return self.sdk.AsyncAnthropicFoundry(
            base_url=f"{self.root.removesuffix('/anthropic')}/anthropic",
            api_key=self.access.key,
            azure_ad_token_provider=token,
            **options,
        )


def _entra_token(provider: Provider, audience: str, given: str = "") -> TokenSource:
    """Tokens from Azure's usual chain of credentials, unless one is given."""

    def start() -> Callable[[], str]:
        if given:
            return lambda: given
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        return get_bearer_token_provider(DefaultAzureCredential(), f"https://{audience}/.default")

    return token_source(provider, "azure", start)
