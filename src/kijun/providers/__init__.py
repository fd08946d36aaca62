"""The only layer that talks to models. A provider is a subclass of `Provider`.

Kijun's own are named here. Another package adds one with an entry point in `kijun.providers`.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.providers.access import Service
from kijun.providers.anthropic import AnthropicProvider
from kijun.providers.azure import AzureProvider, FoundryProvider
from kijun.providers.bedrock import BedrockProvider
from kijun.providers.failures import Failure
from kijun.providers.openai import OpenAIProvider
from kijun.providers.provider import Provider, Send
from kijun.providers.vertex import VertexProvider
from kijun.records.calls import Prompt
from kijun.records.judges import UNNAMED_MODEL, JudgeConfig
from kijun.records.ratings import Answer

__all__ = [
    "Answer",
    "AnthropicProvider",
    "Failure",
    "OpenAIProvider",
    "Prompt",
    "Provider",
    "Service",
    "connect",
    "provider_class",
    "provider_for",
    "sending",
]

_ENTRY_POINTS = "kijun.providers"
_BUILT_IN: dict[str, type[Provider]] = {
    "openai": OpenAIProvider,
    "anthropic": AnthropicProvider,
    "azure": AzureProvider,
    "foundry": FoundryProvider,
    "bedrock": BedrockProvider,
    "vertex": VertexProvider,
}


@cache
def provider_class(name: str) -> type[Provider]:
    """The provider in `model = "NAME/..."`. No package can replace a built-in one."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    from importlib.metadata import entry_points

    installed = entry_points(group=_ENTRY_POINTS)
    if name not in installed.names:
        raise KijunError(
            tr("There is no provider named {name!r}.", name=name),
            tr(
                "Write the model as PROVIDER/NAME, with one of {known}, or install the package "
                "that adds this provider.",
                known=", ".join(dict.fromkeys([*_BUILT_IN, *sorted(installed.names)])),
            ),
        )
    entry = installed[name]
    try:
        found = entry.load()
        if not issubclass(found, Provider):
            raise TypeError(tr("it is not a subclass of kijun.providers.Provider"))
    except Exception as error:
        raise KijunError(
            tr(
                "The provider {name} cannot be loaded from {target}: {error}",
                name=name,
                target=entry.value,
                error=error,
            ),
            tr("Repair or reinstall the package that adds it."),
        ) from None
    provider: type[Provider] = found
    return provider


def provider_for(judge: str, config: JudgeConfig) -> Provider:
    """A judge's provider, not yet connected. A missing key is refused here, before any call."""
    if config.model_name == UNNAMED_MODEL:
        raise KijunError(
            tr("The judge {name} has no model yet.", name=judge),
            tr(
                "Under [judges.{name}] in kijun.toml, put a model's name for {placeholder}.",
                name=judge,
                placeholder=UNNAMED_MODEL,
            ),
        )
    return provider_class(config.provider).for_model(config.model_name)(judge, config)


@asynccontextmanager
async def connect(judge: str, config: JudgeConfig) -> AsyncIterator[Provider]:
    """A judge's provider, ready for calls."""
    provider = provider_for(judge, config)
    with provider.explaining_errors():
        await provider.open()
    try:
        yield provider
    finally:
        await provider.close()


@asynccontextmanager
async def sending(judge: str, config: JudgeConfig) -> AsyncIterator[Send]:
    """A function that makes one attempt at one call. This is the part that a cluster runs."""
    async with connect(judge, config) as provider:
        yield provider.attempt
