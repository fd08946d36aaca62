"""The only layer that talks to models."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from kijun.providers.api import Api
from kijun.providers.provider import Send
from kijun.records.judges import JudgeConfig


@asynccontextmanager
async def connect(name: str, config: JudgeConfig) -> AsyncIterator[Api]:
    """The model of the judge `name`. A missing key is refused here, before any call."""
    api = _api(name, config)
    async with api.client:
        yield api


@asynccontextmanager
async def sending(name: str, config: JudgeConfig) -> AsyncIterator[Send]:
    async with connect(name, config) as api:
        yield api.send


def _api(name: str, config: JudgeConfig) -> Api:
    """An SDK takes a second to import, so only the one in use is."""
    if config.provider == "anthropic":
        from kijun.providers.anthropic import AnthropicApi

        return AnthropicApi(name, config)
    from kijun.providers.openai import AzureApi, OpenAIApi

    return (AzureApi if config.provider == "azure" else OpenAIApi)(name, config)
