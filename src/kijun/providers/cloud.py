"""Signing in to a cloud through its own library, which is one of Kijun's extras."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from kijun.errors import KijunError
from kijun.i18n import sentences, tr
from kijun.providers.access import setting
from kijun.providers.provider import Provider

TokenSource = Callable[[], Awaitable[str]]


@contextmanager
def signing_in(provider: Provider, extra: str) -> Iterator[None]:
    """Turn what a cloud's library raises into an error that says how to sign in."""
    access = provider.access
    try:
        yield
    except Exception as error:
        problem = tr(
            "The judge {judge} ({model}) cannot sign in: {error}",
            judge=access.judge,
            model=provider.config.model,
            error=provider.brief(str(error)),
        )
        fix = access.sign_in_advice()
        if isinstance(error, ImportError):
            fix = sentences(tr("Install Kijun with the `{extra}` extra.", extra=extra), fix)
        raise KijunError(problem, fix) from None


def token_source(
    provider: Provider, extra: str, start: Callable[[], Callable[[], str]]
) -> TokenSource:
    """A function that gives a valid token, to ask before each request.

    `start` finds the credentials, and returns what keeps their token and renews it in time.
    """
    one_at_a_time = asyncio.Lock()  # so that a token is renewed once, not by every waiting call
    current: Callable[[], str] | None = None

    async def token() -> str:
        nonlocal current
        async with one_at_a_time:
            with signing_in(provider, extra):
                current = current or await asyncio.to_thread(start)
                found = await asyncio.to_thread(current)
        provider.access.keep_secret(found)
        return found

    return token


def required_setting(provider: Provider, *variables: str) -> str:
    """The value of the first of these environment variables that is set."""
    if value := next(filter(None, map(setting, variables)), None):
        return value
    raise KijunError(
        tr(
            "The judge {judge} ({model}) needs {variable}, which is not set.",
            judge=provider.access.judge,
            model=provider.config.model,
            variable=variables[0],
        ),
        tr("Set {variable} in the environment.", variable=variables[0]),
    )
