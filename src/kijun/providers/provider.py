"""`Provider`: what Kijun needs from a source of models."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import JsonValue

from kijun.errors import KijunError
from kijun.i18n import tr
from kijun.providers.access import Access, Service
from kijun.providers.failures import Failure
from kijun.records.calls import Prompt
from kijun.records.judges import JudgeConfig
from kijun.records.ratings import Answer
from kijun.records.texts import storable

Result = Answer | Failure
Send = Callable[[Prompt], Awaitable[Result]]  # one attempt

_MESSAGE_CHARS = 400


@dataclass(slots=True)
class MeteredAnswer(Answer):
    """An answer from a server that may say how near its rate limit is."""

    headroom: float = 1  # the share of the limit that is left


class Provider(ABC):
    """Sends one judge's prompts to its model. A subclass needs only `send`.

    Kijun does the rest: retries, concurrency, the time limit, the budget, and hiding keys. Most
    commands load the class without calling a model, so import a slow SDK inside its methods.
    """

    service: ClassVar[Service] = Service()
    default_params: ClassVar[Mapping[str, JsonValue]] = {}  # part of each judge's contract
    needs_address: ClassVar[bool] = False  # False where a client finds its own server

    def __init__(self, judge: str, config: JudgeConfig) -> None:
        self.config = config
        self.access = Access(judge, config, self.service, self.needs_address)
        self.params = self.params_for(config)

    @classmethod
    def for_model(cls, name: str) -> "type[Provider]":
        """The class that calls this model, where a provider's models differ in protocol."""
        return cls

    @classmethod
    def params_for(cls, config: JudgeConfig) -> dict[str, JsonValue]:
        """The parameters that go with each call."""
        return {**cls.for_model(config.model_name).default_params, **config.params}

    @abstractmethod
    async def send(self, prompt: Prompt) -> Result:
        """Make one request, with no retry. Return the reply's text in `Answer.raw`, or why not."""

    async def open(self) -> None:  # noqa: B027
        """Create a client, before the first call."""

    async def close(self) -> None:  # noqa: B027
        """Close the client, after the last call."""

    async def attempt(self, prompt: Prompt) -> Result:
        """`send` within the judge's time limit, with a result that is fit to store."""
        with self.explaining_errors():
            try:
                async with asyncio.timeout(self.config.timeout):
                    return self.cleaned(await self.send(prompt))
            except TimeoutError:
                # not translated: stored with the rating, like a server's own message
                return Failure("timed_out", f"no reply within {self.config.timeout:g} s")

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn what a subclass raises into an error that names the judge and holds no key."""
        try:
            yield
        except KijunError:
            raise
        except Exception as error:
            raise KijunError(
                tr(
                    "The provider of the judge {judge} ({model}) raised {error}",
                    judge=self.access.judge,
                    model=self.config.model,
                    error=self.brief(f"{type(error).__name__}: {error}"),
                ),
                tr("Fix its set-up or its code. Then run the same command again: it resumes."),
            ) from None

    def cleaned(self, result: Result) -> Result:
        """A result with no key in it, and no character that a database refuses."""
        if isinstance(result, Failure):
            message = self.brief(result.message)
            return replace(result, message=message, request_id=self._clean(result.request_id))
        for field in ("raw", "reason", "served_model", "fingerprint", "request_id"):
            setattr(result, field, self._clean(getattr(result, field)))
        return result

    def brief(self, message: str) -> str:
        """A server's message on one short line, with no key in it."""
        return " ".join((self._clean(message) or "").split())[:_MESSAGE_CHARS]

    def _clean(self, text: object) -> str | None:
        return storable(self.access.hide(text)) if isinstance(text, str) else None
