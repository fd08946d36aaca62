"""Calling the system under test: a Python function, a command, or an HTTP endpoint."""

import asyncio
import inspect
import os
import signal
import tempfile
import threading
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import IO, Any, Protocol

import aiohttp
import orjson

from kijun.errors import KijunError
from kijun.records.agents import SystemConfig
from kijun.records.calls import Budget
from kijun.records.outputs import SYSTEM_ERROR

Columns = dict[str, Any]
Send = Callable[[Columns], Awaitable[Any]]

MAX_BYTES = 10_000_000
_ANSWERS = ("output", "messages")
# A system may add columns, such as the context that it retrieved, but not rewrite its own test.
_FIXED = ("id", "case_id", "system", "trial", "slices", "input", "reference", "expected_calls")


class CaseFailed(Exception):
    """The system failed this one case. A broken set-up is a `KijunError`, and ends the run."""


class ByteStream(Protocol):
    async def read(self, n: int) -> bytes: ...


async def read_all(stream: ByteStream) -> bytes:
    body = bytearray()
    while chunk := await stream.read(2**16):
        body += chunk
        _require_size(body)
    return bytes(body)


def parse(body: bytes) -> Any:
    """A command's or an endpoint's reply: an object of columns, or else the answer as text."""
    with suppress(orjson.JSONDecodeError):
        if _has_columns(reply := orjson.loads(body)):
            return reply
    return body.decode(errors="replace").removesuffix("\n").removesuffix("\r")


def as_columns(reply: Any) -> Columns:
    try:
        written = orjson.dumps([[reply]], default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise CaseFailed(f"Its reply cannot be stored as JSON: {error}") from None
    _require_size(written)
    [[reply]] = orjson.loads(written)
    columns = reply if _has_columns(reply) else {"output": reply}
    if not isinstance(columns.get("messages") or [], list):
        raise CaseFailed("Its messages are not a list.")
    kept = {n: value for n, value in columns.items() if value is not None and n not in _FIXED}
    if not _has_columns(kept):
        raise CaseFailed("It returned nothing.")
    return kept


def _has_columns(reply: Any) -> bool:
    return isinstance(reply, dict) and any(name in reply for name in (*_ANSWERS, SYSTEM_ERROR))


def _plain(value: Any) -> Any:
    """Agents keep their SDK's message objects in their history."""
    return value.model_dump(mode="json", exclude_none=True)


def _require_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_BYTES:
        raise CaseFailed(f"Its reply is larger than {MAX_BYTES // 10**6} MB.")


def function_sender(function: Callable[..., Any], budget: Budget) -> Send:
    async def send(columns: Columns) -> Any:
        budget.spend()
        try:
            # An agent appends to the messages that it is given, and trials must not share them.
            reply = await _in_thread(lambda: function(**deepcopy(columns)))
            return await reply if inspect.isawaitable(reply) else reply
        except (Exception, SystemExit) as error:
            raise CaseFailed(f"{type(error).__name__}: {error}") from None

    return send


async def _in_thread(work: Callable[[], Any]) -> Any:
    """Python cannot stop a thread. In a pool, one that hangs would block the rest and the exit."""
    outcome: Future[tuple[Any, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result((work(), None))
        except BaseException as error:
            outcome.set_result((None, error))

    threading.Thread(target=run, daemon=True).start()
    reply, error = await asyncio.wrap_future(outcome)
    if error is not None:
        raise error
    return reply


_LAST_BYTES = 1000  # of its standard error, where a traceback names its cause


def command_sender(where: str, command: Sequence[str], root: Path, budget: Budget) -> Send:
    async def start(case: IO[bytes], log: IO[bytes]) -> Process:
        try:
            return await asyncio.create_subprocess_exec(
                *command, cwd=root, stdin=case, stdout=PIPE, stderr=log, start_new_session=True
            )
        except OSError as error:
            raise KijunError(
                f"{where}: {command[0]!r} cannot be started: {error.strerror}.",
                f'Write command = ["PROGRAM", "ARGUMENT", ...]. It runs in {root}, with no shell.',
            ) from None

    async def send(columns: Columns) -> Any:
        budget.spend()
        with tempfile.TemporaryFile() as case, tempfile.TemporaryFile() as log:
            case.write(orjson.dumps(columns, option=orjson.OPT_APPEND_NEWLINE))
            case.seek(0)
            process = await start(case, log)
            assert process.stdout
            try:
                body = await read_all(process.stdout)
                code = await process.wait()
            except BaseException:
                await _stop(process)
                raise
            if code:
                log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
                said = log.read().decode(errors="replace").strip()
                raise CaseFailed(f"It exited with {code}. {said}".strip())
        return parse(body)

    return send


async def _stop(process: Process) -> None:
    """With whatever it started, which would otherwise go on spending."""
    with suppress(ProcessLookupError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    with suppress(TimeoutError):  # a child that left the group can hold the pipe open
        await asyncio.wait_for(process.communicate(), 1)


# Only a request that was turned away is sent again: an agent that failed midway may have acted.
_BUSY = (429, 503)
# Until it has answered once, these mean a wrong url or key, and not a failure on one case.
_WRONG_SETUP = (403, 404, 405, 407, *range(300, 400))
_RESUME = "then run the same command: it resumes."


@asynccontextmanager
async def endpoint_sender(where: str, config: SystemConfig, budget: Budget) -> AsyncIterator[Send]:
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
            raise CaseFailed(f"The connection broke: {type(error).__name__}.") from None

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
            raise CaseFailed(f"HTTP {status}. {body.decode(errors='replace')}".strip())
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
