"""A system behind HTTP. A case is posted to it as JSON."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import orjson

from kijun.errors import KijunError
from kijun.records.agents import SystemConfig
from kijun.records.calls import Budget
from kijun.systems.replies import Columns, Failed, Send, parse, read_all

# Only a request that was turned away is sent again: an agent that failed midway may have acted.
_BUSY = (429, 503)
# Until it has answered once, these mean a wrong url or key, and not a failure on one case.
_WRONG_SETUP = (403, 404, 405, 407, *range(300, 400))
_RESUME = "then run the same command: it resumes."


@asynccontextmanager
async def sender(where: str, config: SystemConfig, budget: Budget) -> AsyncIterator[Send]:
    answered = False

    async def post(body: bytes) -> tuple[int, str, bytes]:
        budget.spend()
        try:
            # A redirect could carry the secret headers to another host.
            async with session.post(config.url or "", data=body, allow_redirects=False) as reply:
                wait = reply.headers.get("retry-after", "")
                return reply.status, wait, await read_all(reply.content)
        except aiohttp.ClientConnectorError as error:
            raise KijunError(
                f"{where}: {error.host}:{error.port} cannot be reached: {error.strerror}.",
                f"Start the system or correct its url, {_RESUME}",
            ) from None
        except aiohttp.ClientError as error:
            raise Failed(f"The connection broke: {type(error).__name__}.") from None

    async def send(columns: Columns) -> Any:
        nonlocal answered
        for retry in range(config.retries + 1):
            status, wait, body = await post(orjson.dumps(columns))
            if status not in _BUSY or retry == config.retries:
                break
            await asyncio.sleep(int(wait) if wait.isdecimal() else 0.5 * 2**retry)
        if status == 401 or (status in _WRONG_SETUP and not answered):
            raise KijunError(
                f"{where}: the endpoint answered HTTP {status}.",
                f"Correct its url or its key, {_RESUME} Redirects are not followed.",
            )
        if status >= 300:
            raise Failed(f"HTTP {status}. {body.decode(errors='replace')}".strip())
        answered = True
        return parse(body)

    async with aiohttp.ClientSession(
        headers=_headers(where, config),
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),  # one trial must not continue another's session
        timeout=aiohttp.ClientTimeout(),
    ) as session:
        yield send


def _headers(where: str, config: SystemConfig) -> dict[str, str]:
    def secret(variable: str) -> str:
        value = os.environ.get(variable, "").strip()
        if not value or not value.isprintable():
            raise KijunError(
                f"{where}: the environment variable {variable} is not set to one line of text.",
                "Set it to the secret. Secrets are never read from kijun.toml.",
            )
        return value

    headers = {name: secret(variable) for name, variable in config.headers_env.items()}
    if config.api_key_env:
        headers["Authorization"] = f"Bearer {secret(config.api_key_env)}"
    return {"Content-Type": "application/json"} | headers
